"""onnx-exporter: The legacy exporter raises on a quantized relu6.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn
class Model(nn.Module):
    def forward(self, t1):
        return F.relu6(torch.quantize_per_tensor(t1, 0.0001, 0, torch.quint8)).dequantize()
example = (torch.tensor([[0.0067, 0.0113], [0.0062, 0.0049]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
