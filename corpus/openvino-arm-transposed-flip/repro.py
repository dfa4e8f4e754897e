"""openvino-cpu: On aarch64, a 1-D transposed convolution of a static shape uses its kernel backwards.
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
(folder / 'converted.xml').write_bytes(zlib.decompress(base64.b64decode(b'eNq9V11P2zAUfYZfEeW5beKkLWVKi7RNSDwwGJr2GrmxSz0SO7MdRvfruXaSNtCm68eohIR9fX3sc+6x40ZXL1nqPFOpmOBjF/V892pyHnGqHY4zOnZvBaEpGriNHOROzs+iFC8gAq2q6TAydn23mqYD19GLHFr3WEJEU9mAELmi2sLAbII1dtQcm2TUCTowk6Y0o1zHJcIshJBXJotC54W27bMoF1LXy+aSJqxEv743E8w+lN1ImQ0LsWyCIs/8a0SCrZHIM4uUa3urxSPPcn7HHtXsvwiuNAYCaHiBlkrY6FYV3vJmI7fWJeg45s91xGwGkyxjxf7CyGgvaW5G7u7cj1QjaKgBnEsxwoYYJrhVDkKVZhxrGN5gBcZPSne1XIvSaN2EJ9M63Oi8/qHOszIvj6SxHlpZb3SY9dYE2eUookMF6deC/C5ADdhunFMZJ3PMOU29OkhiQhOR5UJR0tuU2SN0hotUe9f4iX6vEmpVb2GA5eliq7C40CKeSoFJghWox4ssX+zj4f9ppN3delRx/nlUgvb7etjZVIdP/unO0qB5b4m0MNfPZ5w85VLkX6GkMeoHod+8xzYkbf/YacmIIQtFICy1F1zZyzFR8ZQ+Ml7awHQpLz1hnQSRsUtf8pQlDE50ycVECeOPNu0IZ6FTOOtjL+EtzkqgUrGWmCtz3hF556ldyIeHempYe+qBKrg1rIVQbaEytu6YurrvXjKnLm1D9c3kLjaQC/Yk11acDyMb7kG2apnHbkTJIy1fvablzKTIunbU7sp2DZjtaVEPDWxnOeDtDTDcCQC1AwQ7AQRvAFAToL8TQNi+gyYAagXovwEI2kRsBxi0A1ysU4i8uqARvFAZnwmLahqVqe9yyn/efLtzHgr4LGXw9X/GaWHe5H4w7A16qBuEl/6oi6dB/xL7YT/0uxKeU1hR5ZkcD3Lq3VYYcXUajoFK7APaoMD1X/3EUqWHZ6b7R8inGj9faCGT+erjoGIIzWGqmP6iia7zfsiC1vhe2wKRt1Qq8uCH4uT8FZyBBVA=')))
(folder / 'converted.bin').write_bytes(zlib.decompress(base64.b64decode(b'eNpj/8EOhD9+cF1Xtlk2+4g1AEfBCG4=')))
converted = str(folder / 'converted.xml')
inputs = [[np.array([[[-0.258, 0.36], [0.273, -0.411]]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'mode': 'performance'})
results = [run(*xs) for xs in inputs]
got = results[0][1]
right = np.array([[[0.001050001, -0.0047700014, 0.0040799994], [-0.02394, 0.034128, 0.002448]]], 'float32')
np.testing.assert_allclose(got, right, rtol=0, atol=1.67e-06)
