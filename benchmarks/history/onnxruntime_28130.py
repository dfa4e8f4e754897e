"""The fused quantized Gemm multiplies its bias by alpha too."""

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 21]>
g (float[1,2] x) => (float[1,2] y)
<float s = {0.1}, uint8 z = {128}, int8[2,2] w = {10, -5, 3, 7}, int8 wz = {0},
 int32[2] b = {300, -200}, float bs = {0.01}, int32 bz = {0}> {
    q = QuantizeLinear(x, s, z)
    d = DequantizeLinear(q, s, z)
    wd = DequantizeLinear(w, s, wz)
    bd = DequantizeLinear(b, bs, bz)
    r = Gemm<alpha = 2.0>(d, wd, bd)
    rq = QuantizeLinear(r, s, z)
    y = DequantizeLinear(rq, s, z)
}
""")
feed = {"x": np.linspace(-1, 1, 2, dtype=np.float32).reshape(1, 2)}
plain = ort.SessionOptions()
plain.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
(expected,) = ort.InferenceSession(model.SerializeToString(), plain).run(None, feed)
(actual,) = ort.InferenceSession(model.SerializeToString()).run(None, feed)
np.testing.assert_allclose(actual, expected, atol=0.11)
