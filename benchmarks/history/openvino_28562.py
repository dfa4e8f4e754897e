"""A blocked DequantizeLinear with no zero point fails to convert."""

import sys

import numpy as np
import onnx

sys.modules["openvino_telemetry"] = None  # OpenVINO reports nothing without it
import openvino as ov  # noqa: E402

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 21]>
g (int8[6,2] x) => (float[6,2] y) {
    y = DequantizeLinear<axis = 0, block_size = 3>(x, s)
}
""")
x = np.arange(12, dtype=np.int8).reshape(6, 2)
s = np.array([[0.5, 2], [1, 4]], np.float32)
model.graph.initializer.append(onnx.numpy_helper.from_array(s, "s"))
core = ov.Core()
read = core.read_model(model.SerializeToString())
actual = core.compile_model(read, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(x)[0]
np.testing.assert_allclose(actual, x * s.repeat(3, axis=0), atol=1e-5)
