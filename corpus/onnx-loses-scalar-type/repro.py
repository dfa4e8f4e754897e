"""onnx-exporter: The legacy exporter raises when it has lost the type of a tensor in a quantized model.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn
class Model(nn.Module):
    def forward(self, t1):
        return F.avg_pool1d(torch.quantize_per_tensor(t1, 0.04, 0, torch.quint8), kernel_size=2).dequantize()
example = (torch.tensor([[1.6, 0.24], [3.72, 0.12]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
