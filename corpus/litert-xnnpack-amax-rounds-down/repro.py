"""litert-kernels: Under XNNPACK, a maximum over all elements rounds down onto another scale. The result is as if it were rounded down.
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
(folder / 'exported.tflite').write_bytes(zlib.decompress(base64.b64decode(b'eNptUz9v00AUfxdM6kJUIhGFIiqRIQNDZTVqKiHBgFoJgZQiFHVEskxzKRaJ3drnDpkY+AwM/RqsjAwdWGBmYGDs0C8A5vfunokFtfTzu3v//12PiA6ejrZBqEM98sinFrVxJlqnDUuvAU+AIfBSEeREn4CHwApwCYULYAT8BH4ALeh9gUyxLX4NUIPfuXK8NgekG6AtRPRwcn43gB5wC8h1dhonR+FET6NiZqxdR3w+AHyx9SVHz/KI0sIcFybc4ggvfpUl85tAlB3lzOVcnon+eVmWvsjvAG+1Pg5zE72e6TezNDxME1wSQx/ED8NkhebYHNmXmNeB28A8TsKsSEw81+GpzvI4Teib2HLNg2AwDGxm7uM690fPx729NIG+0ZMAnDX0fjmJNXAeA2zWlx5UucyjOGE/XNOFzERJP5TEYL3vuLxSjnlguRzDRViRGPjuKTt3Nwu2u0Tulb+GgO8T9G3sbMbMO/tdlkSralibwyZw//85htV85GCdvIf9utiy/3el+2hZxx7vi8vLt/vSruk3avVyTTct9ax+5tgZy3dLl2dfavKlp6xnprPgpMC044Wmf+rtw65zRX5VbmfWb0NtiY0v87oLWJ/TYrEID6Nch4PtnWA/nejZo1ruHjbQs66adqebtT4ue9C1M2v+faFkX2DX0lW1KXq+7EH3it7X30BVW8tWT7Jxy/1i2cdanV9PPu965FnZH2ZuoWY=')))
converted = str(folder / 'exported.tflite')
inputs = [[np.array([[19939.127], [19153.348]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'kernels': 'xnnpack'})
results = [run(*xs) for xs in inputs]
got = results[0][0]
right = np.array(19968.0, 'float32')
np.testing.assert_allclose(got, right, rtol=0, atol=0.0157)
