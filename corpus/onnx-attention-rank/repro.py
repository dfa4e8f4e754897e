"""onnx-exporter: The ONNX exporter takes attention only on tensors of rank 4.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn
class Model(nn.Module):
    def forward(self, t5, t6):
        return F.scaled_dot_product_attention(t5, t6, t6)
example = (torch.tensor([[[0.486]]]), torch.tensor([[[0.132]]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, example), (), tempfile.mkdtemp() + '/model.onnx', input_names=['input0', 'input1'])
