"""tvm-frontend: from_onnx raises AttributeError on an Expand of a tensor with a dynamic size.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import itertools
import tempfile
import onnx
import torch
from torch import nn
from tvm.relax.frontend.onnx import from_onnx
class Model(nn.Module):
    def forward(self, t3):
        t4 = t3.expand((-1, 2))
        return t4
t3 = torch.tensor([[[-4.04], [-3.41], [-4.18]]])
inputs = [(x3[:n].clone(),) for x3, n in zip(t3, itertools.cycle([2, 1, 3]))]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, inputs[0], onnx_file := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamic_axes={'input0': {0: 'batch'}}, dynamo=False)
module = from_onnx(file := onnx.load(onnx_file))
