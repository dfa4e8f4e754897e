"""onnx-exporter: The legacy exporter raises on a quantized hardtanh that follows a squeeze.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn
class Model(nn.Module):
    def forward(self, t0):
        return F.hardtanh(torch.squeeze(torch.quantize_per_tensor(t0, 0.04, 0, torch.quint8))).dequantize()
example = (torch.tensor([[2.2, 3.76], [4.36, 4.72]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
