"""QuantizeLinear truncates a float16 input where it should round to the nearest integer."""

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 19]>
g (float16[4] x) => (int8[4] y) <int8 z = {0}> {
    y = QuantizeLinear(x, s, z)
}
""")
model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(0.5, np.float16), "s"))
x = np.array([0.4, 1.45, -0.9, 3.1], np.float16)
(actual,) = ort.InferenceSession(model.SerializeToString()).run(None, {"x": x})
np.testing.assert_array_equal(actual, [1, 3, -2, 6])
