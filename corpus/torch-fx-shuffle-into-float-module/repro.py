"""pytorch-kernel: convert_fx hands the quantized result of channel_shuffle to a module that is left in float.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn.functional as F, torch.nn as nn
from torch.ao.quantization import quantize_fx
class BlockT3(nn.Module):
    def forward(self, t2, t1):
        return torch.sub(t2, t1)
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block_t3 = BlockT3()
    def forward(self, t0):
        t1 = F.relu6(t0)
        t2 = F.channel_shuffle(t1, groups=3)
        return (self.block_t3(t2, t1), torch.flatten(t2))
example = (torch.tensor([[[[0.208]], [[0.0669]], [[-0.119]]]]),)
model = Model().eval()
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
mapping = tq.get_default_qconfig_mapping('x86').set_global(qconfig)
mapping.set_module_name('block_t3', None)
model = quantize_fx.prepare_fx(model, mapping, example).eval()
model(*example)
model = quantize_fx.convert_fx(model)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
result = model(*example)
