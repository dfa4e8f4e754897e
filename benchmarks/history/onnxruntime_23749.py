"""One calibration batch of NaN makes the static quantizer fail."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnxruntime import quantization

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 19]>
g (float[N,2] x) => (float[N,2] y) <float[2,2] w = {1.0, 0.0, 0.0, 1.0}> {
    y = MatMul(x, w)
}
""")
x = np.linspace(-1, 1, 6, dtype=np.float32).reshape(3, 2)
feeds = iter([{"x": x}, {"x": np.full_like(x, np.nan)}])


class Reader(quantization.CalibrationDataReader):
    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(feeds, None)


with tempfile.TemporaryDirectory() as folder:
    source, target = Path(folder, "float.onnx"), Path(folder, "quantized.onnx")
    onnx.save(model, source)
    quantization.quantize_static(source, target, Reader())
    (actual,) = ort.InferenceSession(target).run(None, {"x": x})
np.testing.assert_allclose(actual, x, atol=0.05)
