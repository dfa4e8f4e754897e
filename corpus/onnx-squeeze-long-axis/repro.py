"""onnx-exporter: The dynamo exporter writes an invalid Squeeze for an axis longer than 1.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import onnx, torch, torch.nn as nn
class Model(nn.Module):
    def forward(self, t0):
        return torch.squeeze(t0, dim=1)
example = (torch.tensor([[2.7, 0.3], [0.8, 8.4]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, example), (), path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'])
onnx.checker.check_model(path, full_check=True)
