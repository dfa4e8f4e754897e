"""litert-kernels: The reference softmax aborts on a row of several hundred int8 values.
Seen on ai-edge-litert 2.3.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import base64, os, pathlib, signal, sys, tempfile, zlib
if child := os.fork():
    sys.exit({40: 0, 42: 2}.get(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), 1))
signal.alarm(90)
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(42))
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
    threads = int(options.get("threads", 1))
    interpreter = Interpreter(path, num_threads=threads, experimental_op_resolver_type=resolver)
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
(folder / 'model.tflite').write_bytes(zlib.decompress(base64.b64decode(b'eNptUu9KAkEQH03stMMExU4Q8gFCigiChIIgCKwP0eeOKzc9Ovfkbs9PffAB+hAR9Co9Q/QAPkTP0DazOydSrfzOmdn585vZ6QDA9dlgvwld6IAHTaiDizYHSigD2gCeEV+InQJAH/FZBFhDHUX0plM1URRTRc3luD5iE5GKZBbKkT8U90EWKRNXQrxqrXPZQcSZmmbK3wXOTfaPb63pv4wIklFKt1geDvl+gTmKLG8hHoSY+qkKbiMxjmL/LpaoSIX5LT9nJXcDMQmln2RShRPhz0SShrE0vRF3j/0uteVAUEkmblin3vd6Bz1DmE/J/GzfF4Pzq+5pLDGvEsOeqds0XrXlpIlTje00syFijIi43iQIZT6PPLZlaruwwbGeLV3xOAdNi/KWjTw/LnB8gTn+1ml+T1zvBXujK+qN+6oM8POIdoc5UNxc2wPLPPOj7b9v7edvyoKpRf4nJGAnNIeG2RmH2ayb/sitw++cc3DNZtnddHln6pxvwXxIfn9z+q1/uKzuT84h32HXzNO+IOVu27rtH7pwdXE=')))
converted = str(folder / 'model.tflite')
inputs = [[np.array([0.657, 1.44, -1.62, -0.534, 0.739, -1.46, -0.246], 'float32')[np.arange(576) % 7].reshape((1, 576))], [np.array([1.89, 0.041, 0.595, 0.513, 1.03, -0.328, 0.554], 'float32')[np.arange(576) % 7].reshape((1, 576))], [np.array([1.97], 'float32')[np.arange(576) % 1].reshape((1, 576))], [np.array([-1.97], 'float32')[np.arange(576) % 1].reshape((1, 576))], [np.array([-1.97, 1.97, -1.97, -1.97, 1.97, 1.97, 1.97], 'float32')[np.arange(576) % 7].reshape((1, 576))], [np.array([1.97], 'float32')[np.arange(576) % 1].reshape((1, 576))], [np.array([-0.205, 1.46, -0.267, -0.636, -0.41, -1.31, 1.79], 'float32')[np.arange(576) % 7].reshape((1, 576))], [np.array([-1.31, -0.328, 1.66, -1.76, -0.185, -0.0205, -0.451], 'float32')[np.arange(576) % 7].reshape((1, 576))], [np.array([-1.11, -1.13, 0.739, -0.472, -1.13, 1.58, -0.041], 'float32')[np.arange(576) % 7].reshape((1, 576))]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'kernels': 'reference'})
results = [run(*xs) for xs in inputs]
sys.exit(40)
