"""onnx-exporter: The dynamo exporter writes an unbind whose Squeeze reads a value that no node makes.
Seen on torch 2.13.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import tempfile
import onnx
import torch
from torch import nn
class Model(nn.Module):
    def forward(self, t3, t1):
        t4 = t3.clone().add_(0.0143)
        t9, t10 = torch.unbind(t4, dim=1)
        t11 = torch.add(t10, t1)
        return t9, t11
inputs = [(torch.tensor([[-0.00287, -0.000227]]), torch.tensor([[3.6e-05, 0.00197, 0.0, 0.00126, 0.00657]]),)]
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, inputs[0]), (), path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0', 'input1'])
onnx.checker.check_model(path, full_check=True)
