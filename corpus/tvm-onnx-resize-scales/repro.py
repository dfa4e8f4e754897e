"""tvm-frontend: from_onnx turns the scales of a Resize into sizes, and so samples at the wrong places.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import tempfile
import onnx
import torch
import torch.ao.quantization as tq
import torch.nn.functional as F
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
    def __init__(self):
        super().__init__()
        self.quant0 = tq.QuantStub()
        self.dequant1 = tq.DeQuantStub()
        self.quant2 = tq.QuantStub()
        self.dequant3 = tq.DeQuantStub()
    def forward(self, t2):
        t2 = self.quant0(t2)
        t3 = F.interpolate(self.dequant1(t2), scale_factor=(0.175,))
        t3 = self.quant2(t3)
        return self.dequant3(t3)
def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    model.qconfig = qconfig
    model = tq.prepare(model)
    for args in calibration:
        model(*args)
    return tq.convert(model)
inputs = [(torch.tensor([[[0.607, 0.616, 0.589, 0.613, 0.585, 0.622, 0.598, 0.616, 0.629, 0.626, 0.607, 0.592]]]),)]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, inputs[0], onnx_file := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
module = from_onnx(file := onnx.load(onnx_file))
target = tvm.target.Target({'kind': 'llvm'})
converted = tvm.compile(module, target)
run = load(converted, {'device': 'cpu'})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[0])
right = model(*inputs[0])
torch.testing.assert_close(got, right, rtol=0, atol=3.16e-07)
