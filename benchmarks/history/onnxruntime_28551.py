"""A four-bit matrix product with blocks of 512 gives zeros."""

import numpy as np
import onnx
import onnxruntime as ort

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 21]>
g (float[1,512] x) => (float[1,2] y) <float[1,2] s = {0.01, 0.02}> {
    d = DequantizeLinear<axis = 0, block_size = 512>(w, s)
    y = MatMul(x, d)
}
""")
w = onnx.helper.make_tensor("w", onnx.TensorProto.INT4, (512, 2), np.arange(1024) % 7)
model.graph.initializer.append(w)
feed = {"x": np.linspace(0, 1, 512, dtype=np.float32).reshape(1, 512)}
plain = ort.SessionOptions()
plain.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
(expected,) = ort.InferenceSession(model.SerializeToString(), plain).run(None, feed)
(actual,) = ort.InferenceSession(model.SerializeToString()).run(None, feed)
np.testing.assert_allclose(actual, expected, atol=0.1)
