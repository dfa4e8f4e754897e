"""The int8 softmax kernel wraps a probability near one around to zero."""

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 21]>
g (int8[1,4] x) => (int8[1,4] y)
<float s = {0.1}, int8 z = {0}, float t = {0.00390625}, int8 low = {-128}> {
    d = DequantizeLinear(x, s, z)
    r = Softmax(d)
    y = QuantizeLinear(r, t, low)
}
""")
feed = {"x": np.array([[-90, 120, -60, -100]], np.int8)}
plain = ort.SessionOptions()
plain.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
(expected,) = ort.InferenceSession(model.SerializeToString(), plain).run(None, feed)
(actual,) = ort.InferenceSession(model.SerializeToString()).run(None, feed)
np.testing.assert_allclose(actual, expected, atol=1)
