"""pytorch-quantizer: conv_transpose2d then batch_norm with full_range, groups, spelling=module (reference): RuntimeError in stage quantize.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn as nn
from torch.ao.quantization import quantize_fx
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv_transpose2d_t2 = nn.ConvTranspose2d(2, 4, (2, 2), bias=False, groups=2)
        self.batch_norm_t3 = nn.BatchNorm2d(4, affine=False)
    def forward(self, t1):
        return self.batch_norm_t3(self.conv_transpose2d_t2(t1))
example = (torch.tensor([[[[0.0, 9.22], [6.15, 5.12]], [[7.17, 8.19], [0.0, 12.3]]]]),)
model = Model().eval().requires_grad_(False)
model.conv_transpose2d_t2.weight.data = torch.tensor([[[[1.2321843, -1.1246126], [1.0365994, -0.9094693]], [[-1.036269, -1.1480235], [-0.650208, -0.853398]]], [[[0.74322224, 0.00977924], [-0.0977924, 0.15646784]], [[-0.426699, 1.2902565], [-1.137864, 0.162552]]]])
model.batch_norm_t3.running_mean.data = torch.tensor([3.89, 1.47, 7.48, 8.6])
model.batch_norm_t3.running_var.data = torch.tensor([72.8, 462.0, 214.0, 214.0])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
model = quantize_fx.prepare_fx(model, tq.get_default_qconfig_mapping('x86').set_global(qconfig), example).eval()
model(*example)
model = quantize_fx.convert_to_reference_fx(model)
