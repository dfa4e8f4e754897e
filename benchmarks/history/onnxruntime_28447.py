"""The fused quantized convolution rejects weight zero points that differ between channels."""

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 21]>
g (float[1,1,2,2] x) => (float[1,2,2,2] y)
<float s = {0.1}, uint8 z = {128}, uint8[2,1,1,1] w = {30, 70},
 float[2] ws = {0.1, 0.2}, uint8[2] wz = {20, 75}> {
    q = QuantizeLinear(x, s, z)
    d = DequantizeLinear(q, s, z)
    wd = DequantizeLinear<axis = 0>(w, ws, wz)
    r = Conv(d, wd)
    rq = QuantizeLinear(r, s, z)
    y = DequantizeLinear(rq, s, z)
}
""")
feed = {"x": np.linspace(-1, 1, 4, dtype=np.float32).reshape(1, 1, 2, 2)}
plain = ort.SessionOptions()
plain.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
(expected,) = ort.InferenceSession(model.SerializeToString(), plain).run(None, feed)
(actual,) = ort.InferenceSession(model.SerializeToString()).run(None, feed)
np.testing.assert_allclose(actual, expected, atol=0.11)
