"""inductor: Without freezing, an MXFP8 linear layer fails to compile.
Seen on torch 2.13.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import torch
import torchao.quantization as ao
import torchao.prototype.mx_formats.inference_workflow as mx
from torch import nn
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
        self.linear_t1 = nn.Linear(32, 1, False).to(torch.bfloat16)
    def forward(self, t0):
        t0 = t0.to(torch.bfloat16)
        t1 = self.linear_t1(t0.contiguous())
        return t1.float()
def quantize(model, calibration):
    ao.quantize_(model, mx.MXDynamicActivationMXWeightConfig(32, torch.float8_e4m3fn, torch.float8_e4m3fn, mx.KernelPreference.EMULATED), lambda _, name: name == 'linear_t1')
    assert not any(x.dequantize().isnan().any() for x in model.parameters()), 'a quantized weight is NaN'
    return model
inputs = [(torch.tensor([[-6.59, 5.64, -8.59, -3.16, 9.74, 7.12, -1.7, 7.78, -8.57, -0.597, 1.78, 1.83, -5.25, -10.6, 9.18, -4.47, -7.56, 9.57, -0.403, 3.49, 6.74, 6.85, 9.29, -7.65, 4.85, 3.21, -0.889, 6.33, 0.0786, 10.3, -3.33, -0.296]]),)]
model = Model().eval()
model.linear_t1.weight.data = torch.tensor([[0.08984375, -0.15625, -0.14453125, -0.01953125, -0.171875, -0.171875, 0.03125, -0.24609375, -0.1171875, -0.02734375, 0.0625, 0.25390625, 0.203125, 0.15625, -0.1171875, -0.03515625, 0.078125, -0.3125, 0.14453125, 0.109375, 0.3046875, 0.01953125, 0.18359375, 0.265625, 0.125, 0.18359375, 0.35546875, 0.08203125, 0.10546875, -0.03515625, 0.13671875, 0.15234375]]).to(torch.bfloat16)
model.requires_grad_(False)
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0]).run_decompositions({})
converted = program
run = load(converted, {'device': 'cpu', 'freezing': 'false', 'vectors': 'widest'})
run(*(x.numpy() for x in inputs[0]))
