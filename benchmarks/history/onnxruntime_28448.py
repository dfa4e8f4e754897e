"""The optimizer runs a linear Resize on the integers, which truncates where it should round."""

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 19]>
g (float[1,1,1,4] x) => (float[1,1,1,11] y)
<float s = {0.5}, uint8 z = {10}, int64[4] sizes = {1, 1, 1, 11}> {
    q = QuantizeLinear(x, s, z)
    d = DequantizeLinear(q, s, z)
    r = Resize<mode = "linear">(d, , , sizes)
    rq = QuantizeLinear(r, s, z)
    y = DequantizeLinear(rq, s, z)
}
""")
feed = {"x": np.array([[[[0, 3.5, 1, 9]]]], np.float32)}
plain = ort.SessionOptions()
plain.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
(expected,) = ort.InferenceSession(model.SerializeToString(), plain).run(None, feed)
(actual,) = ort.InferenceSession(model.SerializeToString()).run(None, feed)
np.testing.assert_allclose(actual, expected, atol=1e-6)
