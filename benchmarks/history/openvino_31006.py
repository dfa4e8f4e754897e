"""A four-bit constant with an odd number of elements is read as zeros."""

import sys

import numpy as np
import onnx

sys.modules["openvino_telemetry"] = None  # OpenVINO reports nothing without it
import openvino as ov  # noqa: E402

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 21]>
g (float[5] x) => (float[5] y) <float s = {0.5}> {
    d = DequantizeLinear(w, s)
    y = Add(x, d)
}
""")
x = np.zeros(5, np.float32)
w = onnx.helper.make_tensor("w", onnx.TensorProto.INT4, (5,), b"\x21\x43\x05", raw=True)
model.graph.initializer.append(w)
core = ov.Core()
read = core.read_model(model.SerializeToString())
actual = core.compile_model(read, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(x)[0]
np.testing.assert_allclose(actual, [0.5, 1, 1.5, 2, 2.5], atol=1e-5)
