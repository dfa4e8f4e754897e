"""openvino-cpu: On aarch64, a padded average pool with ceil_mode and a dynamic shape gives an empty result.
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
(folder / 'converted.xml').write_bytes(zlib.decompress(base64.b64decode(b'eNrFVEuP0zAQPm9/heUzqfPooi1yW3FB4gBbrdBeIzeZpmYdO7Kd0v57bCduS5dKIBAoh8zL38x84zFdHVqB9qANV3KBs2mKV8sJlWCRZC0s8CdVg5jji5AMLyd3VLCjszhpFBGvFzjF4ylbYGSPnZPWTDuLBX0BoToDNsC40zWzDJkd88GrN+7DCAS0IG05IGyLHCMyBKvedr0N8h3tlLYxbaeh4gP6h7U/4OswoZAh2iXi7TLJKPH/3zBR4vMM6ck5PyWh7SsCskgA2zdlp5TIasIsyOlZn9awZb2w5P2+WTtLJOqkXtE0u+TpBbQEscCuQWM1r32LTu5YbcoNNFyGEoIKcqgHDpXoa0ic0XHJhAGMWG9VGQxw6ASvuMVIq17WXDYj6xVwUVqlq92JfC5/jfu/Sfg5543ZZ7dnf+b8XfpPb0Eeb8ETGDfp8iG9T+OYB9PrZUADaHmz9v9L/7nRUfKrT6FuYHgDvIS2WrVJ8IbCgurBgmZVdGVBOTnIzwGyHwCyS4D8NQAlsRaqbcnlVgVUL4yzeOxAPn/8/Iieeml567Zgz0TvHHmav53eT7MkL+bpQ8I2+WzO0mJWpIl2LxEzYIiPIS4mVjtilOMU/wSqUnJEcRs5vpVmoH/r1W9Kv0T87ni1kaZ0pp07qjZfobIx7ovuIeKTWwkoOTFFiXvwl5PvsQW99A==')))
(folder / 'converted.bin').write_bytes(zlib.decompress(base64.b64decode(b'eNoDAAAAAAE=')))
converted = str(folder / 'converted.xml')
inputs = [[np.array([[[11.7, 11.7, 1.2, 1.5, 1.8, 1.8, 9.3, 1.8, 0.9, 6.6, 1.2]]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'mode': 'performance'})
results = [run(*xs) for xs in inputs]
got = results[0][0]
assert got.shape == (1, 1, 6), got.shape
