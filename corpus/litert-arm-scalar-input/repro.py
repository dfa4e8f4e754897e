"""litert-kernels: On aarch64, the signature runner segfaults on a 0-D input.
Seen on ai-edge-litert 2.3.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken.
Run it there: aarch64/python - < repro.py"""
import base64, os, pathlib, platform, signal, sys, tempfile, zlib
if child := os.fork():
    sys.exit({40: 0, 42: 2}.get(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), 1))
signal.alarm(180)
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(42))
assert platform.machine() == 'aarch64', 'It needs that CPU.'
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
(folder / 'exported.tflite').write_bytes(zlib.decompress(base64.b64decode(b'eNptkbFOw0AMhh2ISqiiUgkEDBkyMDAgVIkODGxIFUhlQeynlB4lIrlUyaUDz8LGSzAz8QY8TvjtXNQiOOmLnfPZZ/8XE9HDZHoBQwcUk08BhTSET3RMkdhtMAan4NIjxInewAnwQbAFCwixj9bQmD/OH4rXhw1R3YfX1ohADPZApctVahZqrp+SOrOSF7p8PjdrmkbuAkVtl7VVI6766vZ7ICkXFe9yKzeuty/EAzfDEXjReqkqm8wy/ZwV6rEw+DGWPl0dxpa1ZhVYi8DdyTX3QZ4aVdbGprlWK11WaWHkdp6r5/LbeX8vnvFuensfXxcGeVbPz7EzgMZrxQcbOkfyHm09Jk9S09Xy/rGReIeoF6CP7gV57WCX16535s7yPCM5/Ud31WlIon8otu1w3Y+3MRf7/e/3K598if0A1AxHmQ==')))
converted = str(folder / 'exported.tflite')
inputs = [[np.array(1.76, 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'kernels': 'xnnpack'})
results = [run(*xs) for xs in inputs]
sys.exit(40)
