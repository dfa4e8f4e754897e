"""Four-bit compression of a Gemm ignores that its weight is transposed."""

import sys

import numpy as np
import onnx
import onnxruntime as ort

sys.modules["openvino_telemetry"] = None  # NNCF reports nothing without it
import nncf  # noqa: E402

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 19]>
g (float[4,32] x) => (float[4,32] y) {
    y = Gemm<transB = 1>(x, w)
}
""")
rng = np.random.default_rng(0)
x = rng.standard_normal((4, 32), np.float32)
w = rng.standard_normal((32, 32), np.float32)
model.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
for node in model.graph.node:
    node.name = node.output[0] + "_node"
(expected,) = ort.InferenceSession(model.SerializeToString()).run(None, {"x": x})
compressed = nncf.compress_weights(
    model, mode=nncf.CompressWeightsMode.INT4_SYM, group_size=16, all_layers=True
)
(actual,) = ort.InferenceSession(compressed.SerializeToString()).run(None, {"x": x})
np.testing.assert_allclose(actual, expected, atol=0.2 * np.abs(expected).max())
