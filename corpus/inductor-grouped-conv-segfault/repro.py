"""inductor: A grouped convolution that is strided, padded and dilated segfaults.
Seen on torch 2.13.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, signal, sys, tempfile
if child := os.fork():
    sys.exit({40: 0, 42: 2}.get(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), 1))
signal.alarm(90)
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(42))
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
        settings["cpp.simdlen"] = None if options["vectors"] == "widest" else 1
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
        compiled = torch.compile(program.module().forward, fullgraph=True, dynamic=False)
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
        self.register_buffer('conv2d_t1_weight', torch.ones((4, 1, 2, 1), dtype=torch.int8))
        self.conv2d_t1_bias = nn.Parameter(torch.ones((4,)))
    def forward(self, t0):
        t1 = F.conv2d(t0, qd.dequantize_per_tensor(self.conv2d_t1_weight, 0.02, 0, -128, 127, torch.int8), self.conv2d_t1_bias, stride=2, padding=(2, 1), dilation=(1, 2), groups=2)
        return t1
inputs = [(torch.tensor([[[[0.84], [1.14]], [[0.34], [0.14]]]]),)]
model = Model().eval()
model.conv2d_t1_weight = qd.quantize_per_tensor(torch.tensor([[[[-0.6], [0.26]]], [[[-0.02], [-0.04]]], [[[-0.2], [0.2]]], [[[0.18], [-0.06]]]]), 0.02, 0, -128, 127, torch.int8)
model.conv2d_t1_bias.data = torch.tensor([0.368, 0.378, 0.519, 0.0359])
model.requires_grad_(False)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0])
converted = program
run = load(converted, {'device': 'cpu', 'freezing': 'true', 'vectors': 'widest'})
run(*(x.numpy() for x in inputs[0]))
sys.exit(40)
