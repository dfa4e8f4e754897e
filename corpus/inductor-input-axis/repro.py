"""inductor: With freezing, the scales of a weight along its input axis are applied to its output channels.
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
        self.register_buffer('linear_t4_weight_scales', torch.ones((2,), dtype=torch.float32))
        self.register_buffer('linear_t4_weight_zero_points', torch.ones((2,), dtype=torch.int64))
        self.register_buffer('linear_t4_weight', torch.ones((2, 2), dtype=torch.int8))
    def forward(self, t3):
        t3 = qd.quantize_per_tensor(t3, 0.004, 0, 0, 255, torch.uint8)
        t4 = F.linear(qd.dequantize_per_tensor(t3, 0.004, 0, 0, 255, torch.uint8), qd.dequantize_per_channel(self.linear_t4_weight, self.linear_t4_weight_scales, self.linear_t4_weight_zero_points, 1, -128, 127, torch.int8), bias=None)
        t4 = qd.quantize_per_tensor(t4, 0.002, 0, 0, 255, torch.uint8)
        return qd.dequantize_per_tensor(t4, 0.002, 0, 0, 255, torch.uint8)
inputs = [(torch.tensor([[0.636, 0.228], [0.656, 0.112]]),)]
model = Model().eval()
model.linear_t4_weight_scales = torch.tensor([0.004, 0.02])
model.linear_t4_weight_zero_points = torch.tensor([0, 0])
model.linear_t4_weight = qd.quantize_per_channel(torch.tensor([[0.024, 0.36], [-0.028, 0.2]]), torch.tensor([0.004, 0.02]), torch.tensor([0, 0]), 1, -128, 127, torch.int8)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0])
converted = program
run = load(converted, {'device': 'cpu', 'freezing': 'true', 'vectors': 'widest'})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[0])
right = model(*inputs[0])
torch.testing.assert_close(got, right, rtol=0, atol=2.51e-07)
