"""tvm-frontend: A baddbmm in float16 overflows before its alpha is applied.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import tempfile
import onnx
import torch
from torch import nn
from tvm.relax.frontend.onnx import from_onnx
import tvm
import ctypes
import os
import platform
import sys
from pathlib import Path
from typing import Any
def load(path: Any, options: dict[str, str]) -> Any:
    import tvm.runtime.vm
    device = tvm.device(options["device"], int(options.get("index", 0)))
    library = tvm.runtime.load_module(path) if isinstance(path, str) else path
    main = tvm.runtime.vm.VirtualMachine(library, device, options.get("memory"))["main"]
    def flat(value: Any) -> list[Any]:
        return [value.numpy()] if hasattr(value, "numpy") else [y for x in value for y in flat(x)]
    def run(*xs: Any) -> list[Any]:
        # A traceback keeps these two. Freeing them in a poisoned context would abort the process.
        tensors = [tvm.runtime.tensor(x, device) for x in xs]
        result = main(*tensors)
        device.sync()  # Only now does a kernel's error show.
        return flat(result)
    return run
class Model(nn.Module):
    def forward(self, t9, t11, t10):
        t9 = t9.to(torch.float16)
        t11 = t11.to(torch.float16)
        t10 = t10.to(torch.float16)
        t12 = torch.baddbmm(t11, t9, t10, alpha=-0.04)
        return t12.float()
inputs = [(torch.tensor([[[2.78, 10.5], [6.16, 7.59]]]), torch.tensor([[[9.43], [-4.2]]]), torch.tensor([[[-0.633, -0.706], [-10000.0, -6.1]]]),)]
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, inputs[0]), (), onnx_file := tempfile.mkdtemp() + '/model.onnx', input_names=['input0', 'input1', 'input2'])
module = from_onnx(file := onnx.load(onnx_file))
target = tvm.target.Target({'kind': 'llvm'})
converted = tvm.compile(module, target)
run = load(converted, {'device': 'cpu'})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[0])
right = model(*inputs[0])
torch.testing.assert_close(got, right, rtol=0, atol=16.2)
