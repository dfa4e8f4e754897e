"""onnx-exporter: The dynamo exporter fails on a clamp with one integer and one float bound.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn, torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.04, 0, -128, 127, torch.int8)
        return torch.clamp(qd.dequantize_per_tensor(t0, 0.04, 0, -128, 127, torch.int8), min=0, max=6.71)
example = (torch.tensor([[1.1, -1.84, -3.67], [-3.87, 2.51, 3.3]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, example), (), tempfile.mkdtemp() + '/model.onnx', input_names=['input0'])
