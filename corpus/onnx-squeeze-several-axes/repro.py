"""onnx-exporter: The legacy exporter raises on squeeze with several axes.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn
class Model(nn.Module):
    def forward(self, t1):
        return torch.squeeze(t1, dim=(1, 0))
example = (torch.tensor([[0.306, 0.0], [0.408, 0.0]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
