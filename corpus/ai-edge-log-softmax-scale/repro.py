"""litert-kernels: A static recipe gives log_softmax a calibrated scale, and the reference kernel assumes a fixed one.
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
(folder / 'model.tflite').write_bytes(zlib.decompress(base64.b64decode(b'eNqNVkFsG0UUnRjHduptaqjlumCBWyTUSshtEpdUig8IUJVEjgRRDgUhrUy9bRwSO9jrqooQGKniiDjkkAMHxAFxQKiKoooDxwj12GNU5VAhIThXVYE08fD+zF97au8urPQ0f/7M/P/+nz87kxNCLF0pT6VFXuREVqRFSljQJUQUsoBOiNvAQ2B5RIhbhKQQz6EPEbOEePJUSovnloATQMtp3qzVb9hV53qlver25m5KKZMsJ4BG211vu/ZFYdh7DXOojQGV5o0WjUYgX+bxPYyPsnwK+Nhx1u2WW/lo1VlebdjXGnV06i7sWyqOBM8lnATWanW72a67tTXHvuk0W7VGXfmiOKtAmX1lec1d5kNwm23nV+6ngInCRLGg2OvvN2Mu5egR9ym2DrwQnxiPp1gf4Zaw9URKyt9CeW4x/3ajDn6uUy2osbTyMN7bJbI1znrK/Y8wdAfYiWj7a5VaXa8QYh26YkQ724OxO8CnwCyQBR5jaEdxFOJDI9d3u1JqvyKXYl8U15t/SUmcksw/DjxPclfXQor3d4T11B4DzhrjMUM/wrq3jPG4oad2jON/keNPcvw5ze8lavPAqOpSruPKBy331ke4PimGn3y4nuCW+tuyF/sZL3bKSelvHbu3hjgc+PAe5zY+sG9JY98G87rFtuPMVXCePpB9+169xFge5f5nxhyvnkZ5znFuv5PDMR83zh7xTKvxPs8U59dbV/pHc4yyTYu50056dXmM9WY+LG69s540+i8APyCgMrAH0ltAGbgHJ0vAQzj4GsgD9+H0KpACNmHgMrCL9beY01fYC/L7ujY9Ruf5G3BOGLnpSP2R7Dz4cuZVtJ+08de43t7YsK9VWo49OVVYaFSd1Zk3bDVS23CqIupzZm93tW3ydybEziX8DdUY8xy0c0UO8146COb9RacTyrsYwptqpyT/H++pEN6xXs2k1NlJGDVjxpF7+mwcnxt1sLPwx8zZEP9GGL17J9KrKUvVMTGzuKbPAS8P30G2vkv6wfjF8gg8qUs8Lxr895l/eoC/F8PB+/nSKz4+vfuNBV+f20fap8VnhPh/eyjl6bCaDKih7cM+fy//71D9HwbX0Xud6VKYr0sBvla6w7yvHoXzLgbU0MrRcN5nqf6PwvO+//svM2H+pgL8PQjwt/sf/qhWw/xNBuRqvuu/L8Vu+LkI8zUhhs+DEBl1FoXakwRbi0OrzZp7FcX+Z0PsCx/7K1LHkTbuLBqmu3dJ6rdLpVlzlwveM2yyl4PvjbXF/v02VjL+RWF5H7Y9wTMy6u16im+fwZiz/JbjuyaSV3sUVfs0PmTTvAsz6s4+GZBL771LMbzL/yLB/0DvXxQUz73Ti6VM4D/Kv2bp/bLJ99wynTVglt9q5/gdROvwhJDNZzhrPmTjZ4zNaeXcLuR5Lc/fh3xByxf2IZ/X8vk/IXO8mceQp7U8ban3Qd/2otYv/gvyAAQp')))
converted = str(folder / 'model.tflite')
inputs = [[np.array([[[[-3.27, -3.27, -1.8, -1.94, -3.27, -3.27]], [[-1.38, -1.38, -1.27, -0.366, -1.38, -1.38]]]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'kernels': 'reference'})
results = [run(*xs) for xs in inputs]
got = results[0][0]
right = np.array([[[[-2.4957047, -2.4957047, -1.0276431, -1.1646621, -2.4957047, -2.4957047]], [[-2.0552862, -2.0552862, -1.9476284, -1.0472172, -2.0552862, -2.0552862]]]], 'float32')
np.testing.assert_allclose(got, right, rtol=0, atol=0.0198)
