"""The optimizer requantizes int8 values as uint8 after a Reshape, so negatives become zero."""

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 21]>
g (float[2,3] x) => (float[2,3] y)
<int8[6] w = {-100, -20, -1, 0, 30, 90}, float s = {0.25}, int64[2] shape = {2, 3}> {
    d = DequantizeLinear(w, s)
    r = Reshape(d, shape)
    y = Add(x, r)
}
""")
feed = {"x": np.linspace(-1, 1, 6, dtype=np.float32).reshape(2, 3)}
plain = ort.SessionOptions()
plain.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
(expected,) = ort.InferenceSession(model.SerializeToString(), plain).run(None, feed)
(actual,) = ort.InferenceSession(model.SerializeToString()).run(None, feed)
np.testing.assert_allclose(actual, expected, atol=1e-6)
