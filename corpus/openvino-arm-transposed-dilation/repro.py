"""openvino-cpu: conv_transpose1d with dilation, option shapes=static (decomposed): a wrong shape. It shows on the runner `aarch64/python` (emulated aarch64, python 3.11.15, openvino 2026.5.1). It does not show on this machine. It shows on the emulated cortex-a53 too, which is another of qemu's CPU models.
Seen on openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken.
Run it there: aarch64/python - < repro.py"""
import base64, os, pathlib, platform, sys, tempfile, zlib
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
assert platform.machine() == 'aarch64', 'It needs that CPU.'
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import numpy as np
from typing import Any
import openvino as ov
def load(path: Any, options: dict[str, str]) -> Any:
    # By default it computes in half precision where it can, and quantizes float activations itself.
    config = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
    config |= {"INFERENCE_NUM_THREADS": 1, "EXECUTION_MODE_HINT": options["mode"].upper()}
    compiled = ov.compile_model(path, "CPU", config)
    return lambda *xs: list(compiled(xs).to_tuple())
folder = pathlib.Path(tempfile.mkdtemp())
(folder / 'converted.xml').write_bytes(zlib.decompress(base64.b64decode(b'eNq9V1Fv2jAQfm5/RZRnIHFIO5gClbapUh+6dtW018jEpvWa2JntdGW/fmcnhrQQSqHiCft8/s733eeLSS6ei9x7olIxwSc+GoT+xfQ04VR7HBd04l8LQnOExn7LCfnT05MkxwuwwKgZeoxM/NBv9umh7+lFCaNbLMGiqWxBiFJRbWFgN8Eae+oBG2fUi3qR79GcFpTrtEaYD8EU1M6i0mWl7fgkKYXULmwpacZq9Mtbs8GcQ9mD1N4QiBVTlATmp2WJtlqSwASpYwer4Elgc36VPXLZfxVcaQwJjKPR+JNjwlq3svAybzbyHS9Rz0M9D7IS8zlsshkr9g9W4ndRczXyt+eOPo6NqMUG5FyTMWqRYYxb6SBUacaxhuUNUmD8qOmuwnUwjdZFeDSuhxuVN95XeZbm5ZU00kMr6cX7SW+NELQDIWhfQmJHyJ8K2IDjpiWVqaZcCRk4G0kJzURRCkXJYIPjgNA5rnIdXOJH+qNZd5xewwIr88VWWnGlRTqTApMMK+COV0W5eI+CP1JGu2v1oNK8eVGi7m4d9zaU4XN4vIt01m5aIq9M7/mCs8dSivIbVDQdhzGK2k1sg9P2L52WjJhcoQaE5ba7qZoUTFQ6o/eM1yowU8prSVghgWXi0+cyZxmD61znYqyE8XvrdoCwDvgyHqkJHiKsDCqVaom5MrcdkVea2kXw8b6aOneauqMKmoaV0PJ5VNvWFeOq+8b5P6jU78h2GXCVbDMyj8GEkntavwrNyJtLUfTtqj2VnRowO9PCLZ3ZyXIh2AyAugGinQCiFwCoDRDvBDDsPkEbAHUCxC8Aoi4OugHOugHO11NIAlePBB5gjM+FRTWDRpM3JeW/rr7feHcV9N0CPm9POK/MkzOMzgdnA9SPhuNw1MezKB7jcBgPw76E1wJWVAXGJwAfd9oGI23EfAhUZt+HBgUaXPMPQtUSnJvpXyEfHX650EJmD6v2p1IwPcBWMftNM+38fsqKOvygK0ASLJlKAvgjND39DzR4tP0=')))
(folder / 'converted.bin').write_bytes(zlib.decompress(base64.b64decode(b'eNr79lfiLtd1ZRsAFrMEKQ==')))
converted = str(folder / 'converted.xml')
inputs = [[np.array([[[0.22, 0.36], [0.1, 0.28]]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'mode': 'performance'})
results = [run(*xs) for xs in inputs]
got = results[0][0]
assert got.shape == (1, 1, 4), got.shape
