"""onnx-exporter: The TorchScript exporter raises on an op whose operands are both quantized constants.
Seen on torch 2.13.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import torch
from torch import nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.constant_t0 = nn.Parameter(torch.ones((2, 1)))
        self.register_buffer('constant_t1', torch.quantize_per_tensor(torch.ones((2, 1)), 0.01, 0, torch.quint8))
    def forward(self, t3):
        t0 = self.constant_t0
        t1 = self.constant_t1
        t3 = torch.quantize_per_tensor(t3, 0.03, 0, torch.quint8)
        t0 = torch.quantize_per_tensor(t0, 0.01, 0, torch.quint8)
        t2 = torch.ops.quantized.mul(t0, t1, 0.04, 0)
        return t2.dequantize(), t3.dequantize()
inputs = [(torch.tensor([[0.9], [2.01]]),)]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.constant_t0.data = torch.tensor([[3.49], [3.81]])
model.constant_t1 = torch.quantize_per_tensor(torch.tensor([[3.12], [3.12]]), 0.01, 0, torch.quint8)
model.requires_grad_(False)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, inputs[0], tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
