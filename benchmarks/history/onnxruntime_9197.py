"""The quantizer relabels an old model as opset 11 without converting it, which makes it invalid."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnxruntime import quantization

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 9]>
g (float[1,1,2,2] x) => (float[1,1,4,4] y)
<float[1,1,1,1] w = {0.5}, float[4] factors = {1.0, 1.0, 2.0, 2.0}> {
    r = Conv(x, w)
    y = Upsample(r, factors)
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
    quantization.quantize_static(source, target, Reader())
    (actual,) = ort.InferenceSession(target).run(None, {"x": x})
np.testing.assert_allclose(actual[..., ::2, ::2], x / 2, atol=0.05)
