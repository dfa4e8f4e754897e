"""The QOperator quantizer clips a bias that does not fit in int32 at its tiny scale."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnxruntime import quantization

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 19]>
g (float[1,1,2,2] x) => (float[1,2,2,2] y)
<float[2,1,1,1] w = {1e-8, -2e-8}, float[2] b = {3.0, -2.0}> {
    y = Conv(x, w, b)
}
""")
x = np.linspace(-1, 1, 4, dtype=np.float32).reshape(1, 1, 2, 2)
feeds = iter([{"x": x}])


class Reader(quantization.CalibrationDataReader):
    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(feeds, None)


with tempfile.TemporaryDirectory() as folder:
    source, target = Path(folder, "float.onnx"), Path(folder, "quantized.onnx")
    onnx.save(model, source)
    quantization.quantize_static(
        source,
        target,
        Reader(),
        quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QUInt8,
    )
    (actual,) = ort.InferenceSession(target).run(None, {"x": x})
np.testing.assert_allclose(actual[0, :, 0, 0], [3, -2], atol=0.05)
