"""tvm-compiler: A layer norm in bfloat16 fails to compile.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import tempfile
import onnx
import torch
import torch.nn.functional as F
from torch import nn
from tvm.relax.frontend.onnx import from_onnx
import tvm
class Model(nn.Module):
    def forward(self, t6):
        t6 = t6.to(torch.bfloat16)
        t7 = F.layer_norm(t6, (2,), None, None, 1e-05)
        return t7.float()
inputs = [(torch.tensor([[0.366, 0.6], [0.253, 0.166]]),)]
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, inputs[0]), (), onnx_file := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], opset_version=22)
module = from_onnx(file := onnx.load(onnx_file))
target = tvm.target.Target({'kind': 'llvm'})
converted = tvm.compile(module, target)
