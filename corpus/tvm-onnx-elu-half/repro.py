"""tvm-frontend: from_onnx raises on an Elu in half precision.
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
class Model(nn.Module):
    def forward(self, t11):
        t11 = t11.to(torch.bfloat16)
        t12 = F.elu(t11)
        return t12.float()
inputs = [(torch.tensor([[0.000179, 0.000579], [0.000647, 0.00157]]),)]
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, inputs[0]), (), onnx_file := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], opset_version=22)
module = from_onnx(file := onnx.load(onnx_file))
