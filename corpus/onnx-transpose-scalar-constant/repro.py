"""onnx-exporter: The dynamo exporter fails on a transpose of a 0-D constant.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.constant_t8 = nn.Parameter(torch.tensor(3.01))
    def forward(self, t10):
        return (torch.transpose(self.constant_t8, dim0=0, dim1=-1), t10)
example = (torch.tensor(-4.75),)
model = Model().eval().requires_grad_(False)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, example), (), tempfile.mkdtemp() + '/model.onnx', input_names=['input0'])
