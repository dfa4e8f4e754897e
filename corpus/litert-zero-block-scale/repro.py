"""litert-kernels: XNNPACK refuses the scale that ai-edge-quantizer gives a block of zeros.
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
(folder / 'model.tflite').write_bytes(zlib.decompress(base64.b64decode(b'eNp9U89rE0EUftukaZouScSQ9BBoUNEUJISKUKhgqVIotBct6G1Yk2m7dLOb7o8iPXv02KMUjx78E6rxrvbQU/AHlh41FI8elPG9yds1aHHZb+fN25n3vu+9mSoArC+v3ihBDaowDSUogom+LKTRBvQBPEGcIJ4aAM8Q/RQAvoAmrgL48FMpk9feQhQQgfR3bXdTtOWGFTlhsnZfKTXGdhbhRWE3CkUTRuLN4RoaMwjL3wzoL+2Z5/99/J9iu4LYlrIrgtB65MgtxxMtz8WJG2J8U+ugPHHOi4iO7Qo/ckO7I8Wu9APbc2Ec/S8QDxFN1kLrXzMXivG9nr0K8GP2mH2E0I/kKc+LxL3RbGgxyZPRHDK8fhHx/NPB4NXnQf79Vzh5WzjrLV+LltRO83JlSTy4fwq34a/n4OjlG/g2+PKuN/Xx6Ax6/V9KUY3XVlfu1e54LmoIZbuh61fSO/JJJyl3nv2kqUucEY+ZT8ey3bj28d6y1mLCFO+tDmlkaaxpM6frATCBln4Mg2ucYs40x7Ko2G+wn3Ku4+SQa001MzXXguZqsi/NYer4mUHsRNjRjWhvT7SsQIr5m401ry2dBRG0LEcGSX8pzyXMS6apYwNcpxF9M/+eSxGfPzYSrsP8ZX0nKlxJYM1l5nYFP3f/aLsw1JNL+jaJUYqsB8ZyST9yXEfF53j6P/pg5OzWmFNpGPFcTnG+ut6T1vvK5+gevVcGxzaSfhT1HY77MYkYZ0m/AQqzrII=')))
converted = str(folder / 'model.tflite')
inputs = [[np.array([[0.747, -0.544, 0.884, -0.458, 2.39, 0.269, 2.45, 1.07, 1.18, 2.16, 1.07, -0.67, -0.0455, -0.213, 0.441, -0.0708, 1.69, -0.126, -0.607, 0.469, 1.99, 0.681, 1.09, 0.145, 2.33, 2.34, 1.03, 1.34, 2.03, -0.621, 2.5, 1.43]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'kernels': 'xnnpack'})
results = [run(*xs) for xs in inputs]
