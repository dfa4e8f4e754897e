"""Moving a Transpose past an int8 DequantizeLinear with no zero point breaks the types."""

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 21]>
g (int8[2] x, float[2,3,4] other) => (float[2,3,4] y)
<float s = {0.25}> {
    xd = DequantizeLinear(x, s)
    moved = Transpose<perm = [1, 2, 0]>(other)
    r = Mul(moved, xd)
    y = Transpose<perm = [2, 0, 1]>(r)
}
""")
feed = {
    "x": np.array([3, -4], np.int8),
    "other": np.linspace(-1, 1, 24, dtype=np.float32).reshape(2, 3, 4),
}
plain = ort.SessionOptions()
plain.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
(expected,) = ort.InferenceSession(model.SerializeToString(), plain).run(None, feed)
(actual,) = ort.InferenceSession(model.SerializeToString()).run(None, feed)
np.testing.assert_allclose(actual, expected, atol=1e-6)
