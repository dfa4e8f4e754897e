"""litert-kernels: Without XNNPACK, a linear layer with 4-bit blocks gives zeros.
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
(folder / 'model.tflite').write_bytes(zlib.decompress(base64.b64decode(b'eNp9U01P20AQHZMQQuqGVEQhh0i4HwcOVUAUVUit1AMIqRJcKg69rdxkAauOndprhDjzD+hP6M/oiX9AT9z6ceeCxBG5bzZjN1VRLT97djw7M+/NukdE+zu7L9rkUY+61KYWufDVqQqb4CM6A34A7x2iI+BLhQg3wUQUUfMuz12JfQ0sAKlOjoPoUA31gZ+Fpoz9nOf5jNh1IM7MODNqjabyvUQMv2uAnxym/JX3bMr3K3yviL0EfNR6rFLjfwj1URirQRxhERnkdy0PrlPUXARGQaSSLDLBSKtjnaRBHNEs/Ia1AJ4DXYm/kF54f/0x0TdZM0yS6V+ybgHr/bW+JVJeNVu/JvEcc3u7uPrQu7j8efP0+vs5vbmCdqzX3u7bd95WHKEfo4d9q0Xb5miWU+FcTfGz1mPp+UTyj/wgKnQs9nZsXZceyN7epLE6vz1rNqw+RHOw7OU4wrciLHgNmnnhd8TPNfex+MpnQ/i5ttcF26srvqqkWcFjGfiUYToH2empGvipVhsb/b14qMNXKh34oU7LGownqMuma3NPZuPCt/zvGVPFWRLjrzwEJfh8L4mSJJw70tszPLb/cHs04dMoJzkPFi3hQzONch4N0TGXM9n9Dz+a0s+TntqTjPf2VNRbsRpWrY6de3hP/yNFbqecR8v+j8U85oFZofQbIpSWQA==')))
converted = str(folder / 'model.tflite')
inputs = [[np.array([[1.07, 1.27, 0.478, 0.378, 0.0859, 0.0869, 0.445, 0.449, -0.514, 0.381, 0.195, -1.04, -0.528, 0.506, 1.0, 1.27, 0.544, 0.481, -0.685, 1.09, -0.239, -0.376, 1.13, 0.00338, 0.185, -1.6, 0.705, 1.65, -0.418, 0.722, 0.502, 1.05]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'kernels': 'reference'})
results = [run(*xs) for xs in inputs]
got = results[0][0]
right = np.array([[-0.092902824]], 'float32')
np.testing.assert_allclose(got, right, rtol=0, atol=0.000308)
