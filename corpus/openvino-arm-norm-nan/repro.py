"""openvino-cpu: On aarch64, a layer norm of large and equal values gives NaN.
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
(folder / 'converted.xml').write_bytes(zlib.decompress(base64.b64decode(b'eNrFWF1TozAUfdZfwfBsC+GzzKA+rOtMH1Z3q+NrJm1TZRcSBkLX+us3SRsKKhWBrr6YhHByzr0nNynh5XMSa2uc5REl5zoYm/rlxWlIMNMISvC5Tgl5htcZJQyTJZzO9MpkoF+cnoQx2vAR3to1tWh5rpv67v2IpAXjPbZJee8nyvgow1kFhqY5ZhKKIywRQ1r+hMRkcGbpGo5xggmD2/dXNh8ytlNpwTi0bJ+EKc2YWjjN8CLaYl//FC8IJnlJZfsGXypKLkBoiH+VEasyEhoCdruasV8uNKTOV4pBTTHopNizhxcMaoI9u6s+S+mbIfKIoQv8idL4jZKcHdRXFxV5jl4mWdfoasXnSyV59MLHJp+SPOVoTTn9lEJbKfzxcCP0BUof779W59XUpTzYwTiQf77j2/7Ed4GHR6bHIWmWoJjrgmuURYgsOCDLCqyL12BCl7w/vbmbXn2Hd79m96V0mbwWyW6T3QoC6Ba7PZuGnFjdmH2cFUdlZY1iCOyunpMbqbLNlOkmynSW22On7bgNo9hViuUQFAYqnVjELErjzUHhqGAUzjOKlguUc4mkSNLN//XVJ/LfxVkq7JUADRN6T4We22uBGHRtzx6iyll7w1lyWFoOeL0KXeejylcqCa8+cB3hv0rjDEvCh8+qlDPifn/BGeX7CsU57mWu1mdw6ypmHcNrMkxHujtMVELuM0TylOYY+qZvDlHrwJlWNd+k4yHbPWsfqw9qdkz2xQ4xXu8O6mZlvFBpxf3YXJ20X+rOPqHrY9gk+WDVzhclYFbKZM4QN57vAGcgu4KqXcvj2Rnart3Vlzd9URKg9cVnc2tlfQwKjlVR4fHSZNXTZOQR+QMFADQrxx1P2tuEaVtw+A7R4+aoEtAGVfbby2EPZa8vUIPeDt8Vs2uJ7wUhXj7i7YcD0dJWGU1G8qlcUnYFmOwxqh75slM+MN4HAM0AdisAqx0AaASwawBWFcBtxcBpZuC2YuA2MwDtguC1S0MzBb+ZQtCKwaSZQdCKQXAgCKCdlQ6YsQbRTAKAAyystyxCQ+2NkO/qiKyoxBWN3fa/TTF5mN7carOCsCgRV3YUF+Knhml5Y3cMRpYdmJMRmltOgEzbsc1Rxs9dlOPcEHMMPkfx3WHAXbXoA7WgZIcCU/XpK6/UFvnFI1YrXE1nhhwYi++M+3Mwh+mGPXEMOv+NF0xNv6782AiNpqVCo4xZaBDMC9A/hWPjrg==')))
(folder / 'converted.bin').write_bytes(zlib.decompress(base64.b64decode(b'eNr7/x8CGBga7EcuZmCABsN/JgYY+OfEwCDg9PBBgjUAyeJC4g==')))
converted = str(folder / 'converted.xml')
inputs = [[np.array([[0.44247103, 0.44247103]], 'float32'), np.array([-6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594, -6.705594], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'mode': 'accuracy'})
results = [run(*xs) for xs in inputs]
got = results[0][1]
right = np.array([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], 'float32')
np.testing.assert_allclose(got, right, rtol=0, atol=0.0171)
