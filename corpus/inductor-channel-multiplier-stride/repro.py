"""inductor: With freezing, a strided convolution with two outputs for each input channel gives wrong values.
Seen on torch 2.13.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import torch
import torch.nn.functional as F
from torch import nn
import torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch
import torch
import torch._inductor.config
import torch.ao.quantization.fx._decomposed
from torch.export.passes import move_to_device_pass
from torch.utils._pytree import tree_flatten, tree_leaves
class SetupError(Exception):
    """The machine is at fault, and not the model."""
def load(path: Any, options: dict[str, str]) -> Any:
    program = torch.export.load(path) if isinstance(path, str) else path
    (examples, tree), device = tree_flatten(program.example_inputs), options["device"]
    settings: dict[str, Any] = {"freezing": options["freezing"] == "true", "compile_threads": 1}
    if device == "cuda":
        if not torch.cuda.is_available():
            raise SetupError("it was exported, and not compiled, as torch finds no GPU")
        torch.backends.cudnn.allow_tf32 = False  # TF32 has 10 bits, which is no float32 error.
        program = move_to_device_pass(program, device)
    else:
        settings["cpp.simdlen"] = (
            None if options["vectors"] == "widest" else int(options["vectors"])
        )
        with suppress(ImportError):  # Importing this adds the fusions of quantized ops.
            __import__("torchao.quantization.pt2e.quantizer.x86_inductor_quantizer")
    cache = tempfile.TemporaryDirectory()
    def call(function: Any, leaves: list[Any]) -> Any:
        args, kwargs = tree.unflatten([x.to(device) if torch.is_tensor(x) else x for x in leaves])
        folder = patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=cache.name)
        # Dynamo reads these settings too, so they cannot be options of torch.compile.
        with (
            folder,
            torch._inductor.config.patch(fx_graph_cache=False, **settings),
            torch.no_grad(),
        ):
            return function(*args, **kwargs)
    def package(*args: Any, **kwargs: Any) -> Any:
        program.example_inputs, file = (args, kwargs), f"{cache.name}/package.pt2"
        torch._inductor.aoti_compile_and_package(program, package_path=file)
        return torch._inductor.aoti_load_package(file)
    if "aoti_package" in options:
        compiled = call(package, examples)
    else:
        torch.compiler.reset()
        # The module's hooks would hide any error behind one of Dynamo's.
        compiled = torch.compile(program.module().forward, fullgraph=True)
        call(compiled, examples)
    def tensor(x: Any, like: Any) -> Any:
        empty = torch.empty_permuted(x.shape, like.dim_order(), dtype=like.dtype)
        return empty.copy_(torch.tensor(x.astype("float64") if like.is_floating_point() else x))
    def array(y: Any) -> Any:
        return (y.double() if y.is_floating_point() else y).cpu().numpy().astype(str(y.dtype)[6:])
    def run(*xs: Any) -> list[Any]:
        given = iter(xs)
        ys = call(compiled, [tensor(next(given), x) if torch.is_tensor(x) else x for x in examples])
        return [array(y.detach()) for y in tree_leaves(ys) if torch.is_tensor(y)]
    vars(run).update(cache=cache)
    return run
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('conv2d_t8_weight_scales', torch.ones((12,), dtype=torch.float32))
        self.register_buffer('conv2d_t8_weight_zero_points', torch.ones((12,), dtype=torch.int64))
        self.register_buffer('conv2d_t8_weight', torch.ones((12, 1, 3, 3), dtype=torch.int8))
    def forward(self, t7):
        t7 = qd.quantize_per_tensor(t7, 0.002, 0, 0, 255, torch.uint8)
        t8 = F.conv2d(qd.dequantize_per_tensor(t7, 0.002, 0, 0, 255, torch.uint8), qd.dequantize_per_channel(self.conv2d_t8_weight, self.conv2d_t8_weight_scales, self.conv2d_t8_weight_zero_points, 0, -128, 127, torch.int8), None, stride=(1, 2), groups=6)
        t8 = qd.quantize_per_tensor(t8, 0.001, 0, 0, 255, torch.uint8)
        return qd.dequantize_per_tensor(t8, 0.001, 0, 0, 255, torch.uint8)
inputs = [(torch.tensor([[[[0.012, 0.198, 0.272], [0.14, 0.268, 0.106], [0.088, 0.216, 0.134], [0.086, 0.258, 0.122]], [[0.0, 0.0, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 0.0]], [[0.098, 0.128, 0.074], [0.028, 0.13, 0.108], [0.13, 0.106, 0.088], [0.118, 0.13, 0.044]], [[0.0, 0.0, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 0.0]], [[0.1, 0.148, 0.006], [0.114, 0.2, 0.0], [0.044, 0.17, 0.076], [0.126, 0.068, 0.234]], [[0.058, 0.016, 0.018], [0.12, 0.04, 0.136], [0.016, 0.16, 0.098], [0.144, 0.074, 0.072]]]]),)]
model = Model().eval()
model.conv2d_t8_weight_scales = torch.tensor([0.008, 0.004, 0.005, 0.007, 0.005, 0.008, 0.004, 0.008, 0.005, 0.003, 0.004, 0.005])
model.conv2d_t8_weight_zero_points = torch.tensor([0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0])
model.conv2d_t8_weight = qd.quantize_per_channel(torch.tensor([[[[0.36, 0.416, 0.456], [-0.376, -0.136, 0.2], [-0.288, -0.44, 0.176]]], [[[0.036, -0.24, -0.068], [-0.044, 0.216, 0.216], [0.112, 0.128, 0.244]]], [[[0.115, -0.295, 0.02], [-0.255, -0.285, -0.01], [0.08, 0.215, -0.265]]], [[[0.063, 0.434, 0.028], [0.252, 0.182, 0.266], [-0.091, 0.14, -0.273]]], [[[-0.105, -0.115, -0.24], [0.02, 0.215, -0.315], [0.27, 0.005, -0.225]]], [[[0.464, -0.392, 0.288], [-0.488, 0.408, -0.184], [-0.128, 0.184, -0.208]]], [[[0.028, -0.152, 0.136], [0.036, 0.252, 0.04], [0.028, -0.036, -0.172]]], [[[0.496, -0.504, 0.312], [0.32, -0.064, -0.16], [0.392, 0.088, 0.272]]], [[[-0.29, -0.305, -0.04], [0.07, 0.03, -0.26], [-0.29, 0.16, -0.185]]], [[[-0.165, -0.003, -0.03], [-0.105, -0.042, -0.114], [0.078, 0.072, -0.033]]], [[[0.212, 0.192, 0.052], [-0.172, 0.196, -0.028], [0.224, -0.02, -0.236]]], [[[0.25, -0.27, 0.29], [-0.065, 0.135, 0.145], [-0.01, -0.08, 0.0]]]]), torch.tensor([0.008, 0.004, 0.005, 0.007, 0.005, 0.008, 0.004, 0.008, 0.005, 0.003, 0.004, 0.005]), torch.tensor([0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]), 0, -128, 127, torch.int8)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0])
converted = program
run = load(converted, {'device': 'cpu', 'freezing': 'true', 'vectors': 'widest'})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[0])
right = model(*inputs[0])
torch.testing.assert_close(got, right, rtol=0, atol=1.29e-07)
