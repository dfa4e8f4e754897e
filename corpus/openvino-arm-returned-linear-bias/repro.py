"""openvino-cpu: On aarch64, a quantized linear layer whose result is both returned and quantized divides its bias by its two scales.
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
(folder / 'converted.xml').write_bytes(zlib.decompress(base64.b64decode(b'eNrtWtuSozYQfd79CornGUOLiyHFzFYqVVu1D5O9VCqvlMbIGbIYCMibOF8fiZvxWtJqHNhxrf00QoiDTnfrNN3j6M0/m8z4Qqo6LfI7Exa2+eb+dZQTauR4Q+7MhyIhmW+OloB5//pVlOEdm2GjbmikyZ1pm91TlI3ormSjD7hiM5RUI4iirAltYNjTCabYqJ8wX4xukGmQjGxITuP2+bXDpqx2abGl5ZY241dRWVS0f2lZkVXaYr/9wB/gu6ibbbSr2WvSzT2KLP5HMhNZHLJ9k7V/VWQ1/L5iCj3TX4q8pphtN3CcZU+6mVQSFpDsbAA3BgMv1mv2SEOuTv9l0+7zrTAmCkfU4VTqSEQ9mJ66e37UHRH18CK87gqou/ZFeN3rqf+1ZbzZ5uKSVDEleV1UMbL62SROyKrYlEVNkoVg6SIha7zNqPUWfyYfu/u9AQ/nFHbMyBeSMWlDHhNlvKVF/FgVOFnhmhkv327K3WC3NH++2bQlcgQJE3liBImmh3Smh3QnC8G9qyTR7smTHDg3wsD8abbk5x9rgbc8WQbTwNznfwPtpSA4TQreBXPxXo54M3qcdjCWQD6nJJ6QmqY5puy24PNG47yezu2bEQYTCcO3zRgIwieA6VMJoPPLJaEil0yTSR7YjbTMdkoT/liJQyO6kVw/Q5F8zieeMBRJWZoTXFmYvXHRjgfHPmDK/Di4tLtSOJRWOK95wMSYHQmc1TwehrlHVgpVW3JuDp5SvtB3ky8Q1X6uN5F+jfIf+L1+BVPr1+nkkUb0/pwkvTWa4Y8nRGgOIWqtOKPyiMpX158+8aIzLOJAWMBeRscGPBH34EIc74vIX0bTBpaq1oVzbV1cWxcv27rwha0LZ8YcKCw+ncl7F+jsmhcQCroX7rV78ex/f9iiCPKmzyfOGbYvEKgSClw7GC/SwQAQyijMJ6PoqzKQuf7axvgu5eGsXh0KxE+kZv6LfXs59LfbqWPvGS1qLCxi53XRyJ4SQu4xITiJ0N7sL0CpG/FfW0Qk+YO0P7vgI2NdFZvb5m6zh+aSgzVXtOhvec3FcMMSA4AeAEgBkB4AkgI4egCOFMDVA3ClAN4BgDcGAFvLir58C0stgOUBAIwBQi2AQL6DUMuP4QEAkhpBjgC2AgLpRaMiHA8gFLtAil3oOUMFwfVSB0IR1Qe7UBBxNSHkRws8TQj54QJfE0J+vGApP19IMy4U4Q16BwRC+RFDoAWBFGp7AKFQS1CEll6AI1V0usdEIqvPHxErANN8XTS4fNAlyvclyX9/9+t749OWfVBueEcHZ1te39rIX3gLuEVOaAe3+BG5IbYd17FvK1bS4JrUFl9jsTX9fjuMuEux/wdq1RSoHCUu+58U1m3KXPPLv4vqc49f7mhRrZ7234l1zKae2KPF459kRft1v+0/JiNL9oLIGiwVWTlhqfk/XoWWhw==')))
(folder / 'converted.bin').write_bytes(zlib.decompress(base64.b64decode(b'eNoBJADb/wAAAACkcLVA+OzAypOqCTwGgZW+zcxsv19sr8Al2sA/tcA2PC98Ebc=')))
converted = str(folder / 'converted.xml')
inputs = [[np.array([[5.07, 2.53], [5.67, 3.37]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'mode': 'performance'})
results = [run(*xs) for xs in inputs]
got = results[0][0]
right = np.array([[-1.0587573, -4.801385], [-1.2411051, -5.5076084]], 'float32')
np.testing.assert_allclose(got, right, rtol=0, atol=0.000196)
