"""onnx-exporter: The legacy exporter writes an invalid graph for circular padding of an unbatched input.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import onnx, torch, torch.nn.functional as F, torch.nn as nn
class Model(nn.Module):
    def forward(self, t0):
        return F.pad(t0, pad=(2, 0), mode='circular')
example = (torch.tensor([[0.4, 0.54], [0.76, 1.76]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
onnx.checker.check_model(path, full_check=True)
