"""pytorch-kernel: convert_fx leaves an in-place method on a quantized tensor, and the model does not run.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn.functional as F, torch.nn as nn
from torch.ao.quantization import quantize_fx
class BlockT3(nn.Module):
    def forward(self, t2):
        return t2.sigmoid_()
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block_t3 = BlockT3()
    def forward(self, t1):
        return F.sigmoid(self.block_t3(F.sigmoid(t1)))
example = (torch.tensor([[1.2, 1.48], [0.623, 0.972]]),)
model = Model().eval()
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
mapping = tq.get_default_qconfig_mapping('x86').set_global(qconfig)
mapping.set_module_name('block_t3', None)
model = quantize_fx.prepare_fx(model, mapping, example).eval()
model(*example)
model = quantize_fx.convert_fx(model)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
result = model(*example)
