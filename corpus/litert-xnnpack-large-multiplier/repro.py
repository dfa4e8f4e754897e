"""litert-kernels: XNNPACK cannot load a convolution onto a far finer grid, and LiteRT does not fall back.
Seen on ai-edge-litert 2.3.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import base64, os, pathlib, sys, tempfile, zlib
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import numpy as np
from typing import Any
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
def load(path: str, options: dict[str, str]) -> Any:
    resolver = {
        "reference": OpResolverType.BUILTIN_REF,
        "optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        "xnnpack": OpResolverType.BUILTIN,
    }[options["kernels"]]
    interpreter = Interpreter(path, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    signature = interpreter.get_signature_runner()
    def run(*xs: Any) -> list[Any]:
        # A static quantizer's file takes and gives integers, with the scales that it states.
        feed, outputs = {}, []
        for name, details in signature.get_input_details().items():
            x, (scale, zero_point) = xs[int(name[5:])], details["quantization"]
            if scale:
                limits = np.iinfo(details["dtype"])
                x = np.clip(np.rint(x * np.float32(1 / scale)) + zero_point, limits.min, limits.max)
            feed[name] = np.asarray(x, details["dtype"])
        results = signature(**feed)
        for name in (f"output_{at}" for at in range(len(results))):
            y, (scale, zero_point) = (
                results[name],
                signature.get_output_details()[name]["quantization"],
            )
            outputs.append((y - np.float32(zero_point)) * np.float32(scale) if scale else y)
        return outputs
    vars(run).update(interpreter=interpreter, kernels=options["kernels"])
    return run
folder = pathlib.Path(tempfile.mkdtemp())
(folder / 'exported.tflite').write_bytes(zlib.decompress(base64.b64decode(b'eNqNVEFrE0EUfrPZpFtd6kKXtoeARXLoQZbGBBEaaUERhfQiHoUlNtt2MdmtyWwPPYgnD0Xw4lnEgycRr16kiEgPPXrw0KN/QS/aXd+beUmWGG0DX2Zn3rz3zffemykDwL1bzZoLi2CCBTY44OLaApTVWEA0EWuI+wLQDnCIuIk4hzguAnxDLCGOTASOr9DpM44HCBt9jnCfoBj4Z5A/2p8Zes0BUJEcjGzhCSgmcZQRi4gLiH7Q2w2jLb8dbLaSjlR+LsdcQljsa+F3CWGqNYA4kTuJ9JeJ4fGvLDPZ3upt9WmVznKb9x9mWUY+04h5xMMg2PH7svWgE2x3Yn8jjnASSfjCcQiylwTETcwWcxJmEd0w8ntJJMNu4O8GvX4YR2D81r6kuepV6546mf6RzvXmnbuLN+II98ug7eHKDNZhVJUZrkOddbt8DkK3FUbA9WqgsGPeJ1izYJ4pxHvcVEcc4L4m4onQdapQJdIsczjmwJfyVOT5a9SAWRJ1jkV6G4iLf9fJH+SfP4YxDR4JLzDeQo4v/6P5m/1yVedBZ2GK80BhRC4XjuobF3OvK2KP8dAgWEeBYfKer6muCy3R+tMTrXGZ9ZPGa+pOADxKsAs2k709f6PVD/yatx63g85KDXIaRE6nPDld388cX/FsfFfyfEZu/H4K3/NPPxr76aiHL62KIt0/W80tdf/y9S9w3IE/1eC8GnWO57Rpjmwf05EO82w6qpN0EN6m/9dxdTW97mXEZ4jLfE6Le2H+33xDHht93Qnx6fvDrFx5l+kcWTnbS+arcAyyVdQtpTcllNve8JlQcXSOS6B7q6TeqMH75EzQTNmkPi8NX2F9Y3WOp5VOwbxrnPvxOzd428yxPtS1s3WTqzsyej/EhNyaYCrbHxfIz/E=')))
converted = str(folder / 'exported.tflite')
inputs = [[np.array([[[[1.489728], [-2.731168]]]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'kernels': 'xnnpack'})
results = [run(*xs) for xs in inputs]
