"""QuantizeLinear takes a scale of shape [1] for one scale per channel, and rejects it."""

import sys

import numpy as np
import onnx

sys.modules["openvino_telemetry"] = None  # OpenVINO reports nothing without it
import openvino as ov  # noqa: E402

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 19]>
g (float[2,3] x) => (int8[2,3] y) <float[1] s = {0.5}, int8[1] z = {3}> {
    y = QuantizeLinear(x, s, z)
}
""")
x = np.linspace(-5, 5, 6, dtype=np.float32).reshape(2, 3)
core = ov.Core()
read = core.read_model(model.SerializeToString())
actual = core.compile_model(read, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(x)[0]
np.testing.assert_allclose(actual, 2 * x + 3, atol=1e-5)
