"""onnx-exporter: The legacy exporter raises on quantized add and mul with a scalar.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn
class Model(nn.Module):
    def forward(self, t3):
        return torch.ops.quantized.add(torch.quantize_per_tensor(t3, 0.0204138, 0, torch.quint8), -3.83).dequantize()
example = (torch.tensor([[4.1235876]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
