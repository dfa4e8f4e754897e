"""litert-kernels: The reference kernels give wrong values for a quantized product with a vector.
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
(folder / 'model.tflite').write_bytes(zlib.decompress(base64.b64decode(b'eNqlVU1PE0EYflugrWWDDVSokcTGEPFAmhbwI9EYjMQoQiTGgyEmmwoLrZYttrvEcNEED8YfYIwnTp44cDDe5Qd48mAMRw/Eo+FgAmR9ZuadMiy0HNzk2Z2Pd57n/ZiZ7SeiR3cmR9KUpX7KUJpSZGEsQe1oE8aI1oA98Y0QbQBP4kRt6KMJK6KV/SCw2PYGcBqoO7XlsrtgzznzRb/iNWxfBkGQ5HYCqPreku/ZeTQpCmR5bg12ek0MKNYW6nYBNhg/NJZX666x7Q/Mx7jdBzx3nCW77hWfVpxSpWrPVl10XA/aloxR+NDB9j3AYtm1a77rlRcde9mp1ctVl+Kcg7dASeSL9TK87j37JODVfOcT91NAIVfI52R06tnkOYv7Uc7jT4ND9H9zP8FjUWkdkz7HjPxFGdO7QSDyPjV572H2dtWF754zl5Ncabm2q1FdwdHF46JmWRgNAEMRxbtYLLvEefkFbABLwBDrPgtUvVPsq0CS/TjF32+wUbp0LsVaYs/83VV11XY6PtO/TsM/PGf0elnnPbVexx5vZDbZiC3J+TX9i7N9jP0Q9nqfJ5nPYtuYUZeOUHzE/U5gG0QlIAN8xmQJ6AfWYTAGfOe8ifhm4LdYmuI8ihTcxWsc4wnD11eGxsTG8q3zR8+Src8MNxp7QGDzGJ1xvNZP0DmL7wsfJ2PeX1mxZ4t1xx4ezU1V55zK9avGWb+wf8CfN+Kw9hV/OsSvNb7uPGipcYX913v9XRMdL6TzOlCP1nmzunqzlc7lkM6fJjpb/6kzyvvMrM1FtT6SZt52vgIuibpgrhXfCOsKTjfE02bwPD6BZ9g4E19CPFGDZ+0EngJzqDW98t/RxydQPXGMqvJn+K6MML+6R9pl/JkWGmRofAyO7usxUYfg8L7WddI16j3m/Oh/Sbg+Ig5xB/XIu+BoHPr/JrSnpY26xcUdYvEd0mz/fyjcb+5L/iBOkRMR14CxR7YQz4SimthGu1u1u3fQZt96LXlvklwhfBlU44P/AHDEVRw=')))
converted = str(folder / 'model.tflite')
inputs = [[np.array([-10.2, -50.6], 'float32'), np.array([[[27.5, 63.0], [44.0, 65.0]], [[38.0, 57.0], [24.0, 65.5]]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'kernels': 'reference'})
results = [run(*xs) for xs in inputs]
got = results[0][0]
right = np.array([[-2497.7224, -3931.6], [-1603.4761, -3885.346]], 'float32')
np.testing.assert_allclose(got, right, rtol=0, atol=15.6)
