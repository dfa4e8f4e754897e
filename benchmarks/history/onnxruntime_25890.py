"""The dynamic quantizer transposes the weight of a Gemm but keeps its old recorded shape."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnxruntime import quantization

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 19]>
g (float[1,3] x) => (float[1,2] y) {
    y = Gemm<transB = 1>(x, w)
}
""")
x = np.linspace(-1, 1, 3, dtype=np.float32).reshape(1, 3)
w = np.linspace(-1, 1, 6, dtype=np.float32).reshape(2, 3)
model.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
model.graph.value_info.append(onnx.helper.make_tensor_value_info("w", 1, w.shape))
with tempfile.TemporaryDirectory() as folder:
    source, target = Path(folder, "float.onnx"), Path(folder, "quantized.onnx")
    onnx.save(model, source)
    quantization.quantize_dynamic(source, target)
    (actual,) = ort.InferenceSession(target).run(None, {"x": x})
np.testing.assert_allclose(actual, x @ w.T, atol=0.05)
