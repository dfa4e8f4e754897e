"""pytorch-quantizer: convert_fx raises on a batch norm module without weights.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn as nn
from torch.ao.quantization import quantize_fx
class BlockT5(nn.Module):
    def __init__(self):
        super().__init__()
        self.batch_norm_t5 = nn.BatchNorm2d(1, affine=False)
    def forward(self, t4):
        return self.batch_norm_t5(t4)
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.batch_norm_t4 = nn.BatchNorm2d(1, affine=True)
        self.block_t5 = BlockT5()
        self.batch_norm_t6 = nn.BatchNorm2d(1, affine=True)
    def forward(self, t2):
        return self.batch_norm_t6(self.block_t5(self.batch_norm_t4(t2)))
example = (torch.tensor([[[[0.181, 0.0]]], [[[2.63, -0.181]]]]),)
model = Model().eval().requires_grad_(False)
model.batch_norm_t4.running_mean.data = torch.tensor([0.085])
model.batch_norm_t4.running_var.data = torch.tensor([1.87])
model.batch_norm_t4.weight.data = torch.tensor([1.37])
model.batch_norm_t4.bias.data = torch.tensor([0.429])
model.block_t5.batch_norm_t5.running_mean.data = torch.tensor([-0.00782])
model.block_t5.batch_norm_t5.running_var.data = torch.tensor([2.38])
model.batch_norm_t6.running_mean.data = torch.tensor([0.421])
model.batch_norm_t6.running_var.data = torch.tensor([0.569])
model.batch_norm_t6.weight.data = torch.tensor([-1.28])
model.batch_norm_t6.bias.data = torch.tensor([0.497])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
mapping = tq.get_default_qconfig_mapping('x86').set_global(qconfig)
mapping.set_module_name('block_t5', None)
model = quantize_fx.prepare_fx(model, mapping, example).eval()
model(*example)
model = quantize_fx.convert_fx(model)
