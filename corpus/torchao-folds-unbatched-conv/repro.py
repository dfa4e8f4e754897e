"""pytorch-quantizer: prepare_pt2e folds a batch norm into a convolution that has no batch axis.
Seen on torch 2.13.0+cpu, torchao 0.18.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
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
        self.conv2d_t4 = nn.Conv2d(1, 2, (4, 1), bias=False)
        self.register_buffer('batch_norm_t5_running_mean', torch.ones((1,), dtype=torch.float32))
        self.register_buffer('batch_norm_t5_running_var', torch.ones((1,), dtype=torch.float32))
    def forward(self, t2):
        t4 = self.conv2d_t4(t2)
        t5 = F.batch_norm(t4, self.batch_norm_t5_running_mean, self.batch_norm_t5_running_var, None, None)
        return t5
def quantize(model, calibration):
    activation = QuantizationSpec(torch.uint8, pt2e.MinMaxObserver, 0, 255, torch.per_tensor_affine)
    weight = QuantizationSpec(torch.int8, pt2e.MinMaxObserver, -64, 63, torch.per_tensor_symmetric)
    config = QuantizationConfig(activation, activation, weight, None)
    quantizer = X86InductorQuantizer().set_global(config)
    model = quantize_pt2e.prepare_pt2e(torch.export.export(model, inputs[0]).module(), quantizer)
    for args in calibration:
        model(*args)
    return quantize_pt2e.convert_pt2e(model)
inputs = [(torch.tensor([[[-0.354], [1.63], [0.261], [0.507]]]),)]
t2 = torch.tensor([[[[-0.349], [1.63], [0.256], [0.51]]], [[[0.228], [0.895], [1.6], [1.02]]], [[[1.74], [0.38], [0.517], [1.62]]], [[[1.7], [0.0387], [0.828], [1.47]]], [[[0.323], [0.823], [1.66], [-0.111]]], [[[-0.366], [1.5], [0.731], [0.837]]]])
calibration = [(x2.clone(),) for x2 in t2]
model = Model().eval()
model.conv2d_t4.weight.data = torch.tensor([[[[0.10160832], [0.00923712], [-0.3694848], [0.1847424]]], [[[-0.0498228], [0.3113925], [-0.2823292], [-0.1370127]]]])
model.batch_norm_t5_running_mean = torch.tensor([-0.192])
model.batch_norm_t5_running_var = torch.tensor([4.63])
model.requires_grad_(False)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, calibration)
