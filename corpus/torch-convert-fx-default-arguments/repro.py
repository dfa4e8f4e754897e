"""pytorch-quantizer: convert_fx raises on a functional conv that leaves an argument at its default.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn.functional as F, torch.nn as nn
from torch.ao.quantization import quantize_fx
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv_transpose2d_t1_weight = nn.Parameter(torch.tensor([[[[-0.08035073, 0.05299729], [0.0683836, 0.0170959]], [[-0.048829965, -0.03287562], [0.038193736, -0.05028036]]], [[[0.1521535, -0.07522196], [-0.19147408, 0.17266859]], [[0.01353702, 0.00483465], [0.029491365, -0.045929175]]]]))
    def forward(self, t0):
        return F.conv_transpose2d(t0, self.conv_transpose2d_t1_weight, None)
example = (torch.tensor([[[[-0.223, 0.312], [-0.98, -0.936]], [[-0.802, 3.21], [-1.78, -0.98]]]]),)
model = Model().eval().requires_grad_(False)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
model = quantize_fx.prepare_fx(model, tq.get_default_qconfig_mapping('x86').set_global(qconfig), example).eval()
model(*example)
model = quantize_fx.convert_fx(model)
