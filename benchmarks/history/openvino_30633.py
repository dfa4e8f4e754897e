"""MatMulNBits fails to convert if its zero points are packed into uint8."""

import sys

import numpy as np
import onnx

sys.modules["openvino_telemetry"] = None  # OpenVINO reports nothing without it
import openvino as ov  # noqa: E402

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
g (float[1,32] x) => (float[1,2] y) <uint8[2] z = {119, 119}> {
    y = com.microsoft.MatMulNBits<K = 32, N = 2, bits = 4, block_size = 16>(x, w, s, z)
}
""")
x = np.linspace(-1, 2, 32, dtype=np.float32).reshape(1, 32)
codes = np.random.default_rng(0).integers(0, 16, (2, 2, 16), np.uint8)
w = codes[..., ::2] | codes[..., 1::2] << 4
s = np.array([0.1, 0.2, 0.3, 0.4], np.float32)
model.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
model.graph.initializer.append(onnx.numpy_helper.from_array(s, "s"))
weight = ((codes - 7.0) * s.reshape(2, 2, 1)).reshape(2, 32)
core = ov.Core()
read = core.read_model(model.SerializeToString())
actual = core.compile_model(read, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(x)[0]
np.testing.assert_allclose(actual, x @ weight.T, atol=0.2)
