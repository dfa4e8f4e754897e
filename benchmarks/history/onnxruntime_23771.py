"""The optimizer throws on a quantize and dequantize pair whose scales differ in type."""

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 21]>
g (float[4] x) => (float16[4] y) <float s = {0.25}, uint8 z = {128}> {
    q = QuantizeLinear(x, s, z)
    d = DequantizeLinear(q, half, z)
    again = QuantizeLinear(d, half, z)
    y = DequantizeLinear(again, half, z)
}
""")
model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(0.25, np.float16), "half"))
feed = {"x": np.linspace(-1, 1, 4, dtype=np.float32)}
plain = ort.SessionOptions()
plain.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
(expected,) = ort.InferenceSession(model.SerializeToString(), plain).run(None, feed)
(actual,) = ort.InferenceSession(model.SerializeToString()).run(None, feed)
np.testing.assert_allclose(actual, expected, atol=1e-6)
