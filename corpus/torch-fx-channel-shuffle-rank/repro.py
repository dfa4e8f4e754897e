"""pytorch-kernel: convert_fx quantizes a channel_shuffle that is not 4-D, and the model does not run.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn.functional as F, torch.nn as nn
from torch.ao.quantization import quantize_fx
class BlockT6(nn.Module):
    def forward(self, t5):
        return F.channel_shuffle(t5, groups=1)
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block_t6 = BlockT6()
    def forward(self, t4):
        return F.adaptive_avg_pool1d(self.block_t6(F.adaptive_avg_pool1d(t4, output_size=1)), output_size=1)
example = (torch.tensor([[[-0.475, 1.16]]]),)
model = Model().eval()
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
mapping = tq.get_default_qconfig_mapping('x86').set_global(qconfig)
mapping.set_module_name('block_t6', None)
model = quantize_fx.prepare_fx(model, mapping, example).eval()
model(*example)
model = quantize_fx.convert_fx(model)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
result = model(*example)
