"""pytorch-kernel: convert_fx hands a quantized tensor to 1-D and trilinear interpolation, for which there is no kernel.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn.functional as F, torch.nn as nn
from torch.ao.quantization import quantize_fx
class BlockT4(nn.Module):
    def forward(self, t3):
        return F.interpolate(t3, scale_factor=(2.0,))
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block_t4 = BlockT4()
    def forward(self, t2):
        return F.max_pool2d(self.block_t4(F.avg_pool1d(t2, kernel_size=2)), kernel_size=(2, 1))
example = (torch.tensor([[[-0.858, 2.35], [-1.4, 3.75]], [[-1.22, -0.858], [-2.03, 1.76]]]),)
model = Model().eval()
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
mapping = tq.get_default_qconfig_mapping('x86').set_global(qconfig)
mapping.set_module_name('block_t4', None)
model = quantize_fx.prepare_fx(model, mapping, example).eval()
model(*example)
model = quantize_fx.convert_fx(model)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
result = model(*example)
