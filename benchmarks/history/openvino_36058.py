"""MatMulIntegerToFloat subtracts its zero points in uint8, which wraps around."""

import sys

import numpy as np
import onnx

sys.modules["openvino_telemetry"] = None  # OpenVINO reports nothing without it
import openvino as ov  # noqa: E402

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
g (uint8[1,2] x) => (float[1,2] y)
<uint8[2,2] w = {10, 200, 90, 130}, float s = {0.5}, uint8 z = {128}> {
    y = com.microsoft.MatMulIntegerToFloat(x, w, s, s, z, z)
}
""")
x = np.array([[120, 131]], np.uint8)
weight = np.array([[10, 200], [90, 130]]) - 128
core = ov.Core()
read = core.read_model(model.SerializeToString())
actual = core.compile_model(read, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(x)[0]
np.testing.assert_allclose(actual, (x - 128.0) @ weight / 4, atol=1e-3)
