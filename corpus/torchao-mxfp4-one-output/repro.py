"""pytorch-kernel: An MXFP4 linear layer with one output raises when it runs.
Seen on torch 2.13.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch
import torchao.quantization as ao
import torchao.prototype.mx_formats.inference_workflow as mx
from torch import nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t1 = nn.Linear(32, 1, False).to(torch.bfloat16)
    def forward(self, t0):
        t0 = t0.to(torch.bfloat16)
        t1 = self.linear_t1(t0.contiguous())
        return t1.float()
def quantize(model, calibration):
    ao.quantize_(model, mx.MXDynamicActivationMXWeightConfig(32, torch.float4_e2m1fn_x2, torch.float4_e2m1fn_x2, mx.KernelPreference.EMULATED), lambda _, name: name == 'linear_t1')
    assert not any(x.dequantize().isnan().any() for x in model.parameters()), 'a quantized weight is NaN'
    return model
inputs = [(torch.tensor([[-0.00379, 0.00374, 0.00502, -0.00431, -0.00656, -0.00376, 0.00565, 0.0036, -0.00258, 0.00409, 0.000854, -0.000711, -0.00216, -0.00641, -0.0022, 0.00548, 0.000481, 0.00345, -0.00647, 0.000609, -0.00653, -0.00579, -0.00268, -0.00156, 0.000878, -0.00239, -0.00502, 0.00284, -0.00411, -0.0038, 0.00556, -0.00198]]),)]
model = Model().eval()
model.linear_t1.weight.data = torch.tensor([[-0.21875, 0.0625, -0.234375, -0.078125, 0.1171875, 0.0546875, -0.203125, -0.17578125, 0.08984375, -0.12890625, -0.16796875, -0.1796875, -0.0546875, 0.1796875, -0.0234375, 0.0390625, -0.20703125, 0.0703125, -0.26953125, -0.09765625, -0.16796875, 0.08203125, 0.0078125, 0.36328125, -0.08203125, 0.046875, 0.1484375, -0.1875, 0.22265625, 0.0234375, 0.01953125, -0.24609375]]).to(torch.bfloat16)
model.requires_grad_(False)
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
result = model(*inputs[0])
