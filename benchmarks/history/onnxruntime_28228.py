"""The dynamic quantizer fails when it must dequantize a weight with a scale per channel."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnxruntime import quantization

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 19]>
g (float[1,3] x) => (float[1,2] y, float[3,2] w) {
    y = MatMul(x, w)
}
""")
x = np.linspace(-1, 1, 3, dtype=np.float32).reshape(1, 3)
w = np.linspace(-1, 1, 6, dtype=np.float32).reshape(3, 2)
model.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
with tempfile.TemporaryDirectory() as folder:
    source, target = Path(folder, "float.onnx"), Path(folder, "quantized.onnx")
    onnx.save(model, source)
    quantization.quantize_dynamic(source, target, per_channel=True)
    _, actual = ort.InferenceSession(target).run(None, {"x": x})
np.testing.assert_allclose(actual, w, atol=0.05)
