"""litert-kernels: The reference kernel of an int16 batch matmul leaves all but the first batch at zero.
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
(folder / 'model.tflite').write_bytes(zlib.decompress(base64.b64decode(b'eNqNVT1oE1Ecf7nWNKZHPdrYRiyYSRxKSPoRBR0KitTSShAHt2tsrjWaXmJyV6SDU0fBvTgUF0WKiyAOzuIkUhzEwVnETTdbz9//vf9rnmmTePC7ex//j9//473LCCFuXl2YwkekREaMizS+jrAxT4h+jAXWhNiheUyI58AbYG5AiD6sYQhpepJSi3SSmNmsdwk4ATS9xnrFX3XL3koprAZSrx94EEVRkscJoBYG9TBwc2TRAjK8tw05rRMHSo3VppvHGOv/rOWU3gWW/Yz9OI/HgHueV3ebQel21btTrbnLNR8TP4BvxZ04HGP5EWCt4ruN0A8qa5677jWalZovELp4AmwCZaDI/tKst8WcCEEj9F7wnPKUz+ZzWRmdet7xXoLlKcYvhj7NvxsyMQZFTHzjRu4sRvV3FFHOFxeu3chcrvngHXjlrNRLSd2hgyqTjSFep3rZEHKAdEzZXStVfME5+Uh1IPvAOfZ7HdwSXO+Y7ALF4Th/P2Bf+RSnHfZD686eqqeW0/Gb3AYNbnhOan3SK7K+jpvyQHX52sZngPdp3Md9qns7yfpaNs6yOl4zHsHzQeopGFoCHGAHm0tACtiBwCzwCTJ1jucueJIqcZ9QZgbm6MztKZ7OQT1bPp69fzx95vCZcfXZ4MFBvQm7R/i5gtfbHn5O4Xs/xAlYCTc23OVS03MLk9nFWtmrXjzPchTH5H7Lfs6IY3xf2U+12f9fHwXmr3t9q4OfzR5+Xj18OdPNz4zRBwTrz9H5+rHfOV/Fn7uFbj6m22I5GykfKeat+ltYdHYc7HWzNaV5An6bnT7Dzq0ediaNmF+32bEMO9s97OQNPkKMyv/EGN8gnD6sqlSl+S7k/FkTMvZ+GX+6iw9h+HgaHa7PLF6Pos71oR4YPeLc6H9F6+4clXfMiDz7h/nr/xYtFqWMLSd0Z9h8Z3TqQ+qRjhxyqnZW252UM/rjG+KbV+bmf2E8rMbDtrwPhZSyZQQqkL8acjj7')))
converted = str(folder / 'model.tflite')
inputs = [[np.array([[[0.206], [-0.197]], [[-0.0948], [-0.0825]]], 'float32'), np.array([-0.0426], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'kernels': 'reference'})
results = [run(*xs) for xs in inputs]
got = results[0][0]
right = np.array([[-0.008775598, 0.008392083], [0.0040384308, 0.003514578]], 'float32')
np.testing.assert_allclose(got, right, rtol=0, atol=1.63e-06)
