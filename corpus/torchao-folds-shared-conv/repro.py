"""pytorch-quantizer: prepare_pt2e folds a batch norm into a convolution whose result is also used elsewhere.
Seen on torch 2.13.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch
import torch.nn.functional as F
from torch import nn
import torchao.quantization.pt2e as pt2e
from torchao.quantization.pt2e import quantize_pt2e
from torchao.quantization.pt2e.quantizer import QuantizationConfig, QuantizationSpec
from torchao.quantization.pt2e.quantizer.x86_inductor_quantizer import X86InductorQuantizer
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv2d_t1 = nn.Conv2d(2, 2, (2, 1), bias=False)
        self.register_buffer('batch_norm_t2_running_mean', torch.ones((2,), dtype=torch.float32))
        self.register_buffer('batch_norm_t2_running_var', torch.ones((2,), dtype=torch.float32))
    def forward(self, t0):
        t1 = self.conv2d_t1(t0)
        t2 = F.batch_norm(t1, self.batch_norm_t2_running_mean, self.batch_norm_t2_running_var, None, None)
        return t1
def quantize(model, calibration):
    activation = QuantizationSpec(torch.uint8, pt2e.MinMaxObserver, 0, 255, torch.per_tensor_affine)
    weight = QuantizationSpec(torch.int8, pt2e.MinMaxObserver, -64, 63, torch.per_tensor_symmetric)
    config = QuantizationConfig(activation, activation, weight, None)
    quantizer = X86InductorQuantizer().set_global(config)
    model = quantize_pt2e.prepare_pt2e(torch.export.export(model, inputs[0]).module(), quantizer)
    for args in calibration:
        model(*args)
    return quantize_pt2e.convert_pt2e(model)
inputs = [(torch.tensor([[[[0.188, -0.627], [0.439, 0.816]], [[-0.565, -0.502], [-0.941, 0.125]]]]),)]
model = Model().eval()
model.conv2d_t1.weight.data = torch.tensor([[[[-0.1072521], [0.31460616]], [[0.0], [0.0]]], [[[0.0], [0.0]], [[0.05720112], [-0.10010196]]]])
model.batch_norm_t2_running_mean = torch.tensor([0.14, -0.0709])
model.batch_norm_t2_running_var = torch.tensor([0.175, 0.31])
model.requires_grad_(False)
in_float = model(*inputs[0])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, inputs)
got = model(*inputs[0])
right = in_float
torch.testing.assert_close(got, right, rtol=0, atol=0.107)
