"""pytorch-quantizer: linear then batch_norm with low_rank, spelling=module (reference): TypeError in stage quantize.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn as nn
from torch.ao.quantization import quantize_fx
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t6 = nn.Linear(2, 2, False)
        self.batch_norm_t7 = nn.BatchNorm1d(2, affine=False)
    def forward(self, t5):
        return self.batch_norm_t7(self.linear_t6(t5))
example = (torch.tensor([[293.0, -126.0], [83.8, -419.0]]),)
model = Model().eval().requires_grad_(False)
model.linear_t6.weight.data = torch.tensor([[0.05136525, 0.02168755], [0.0182632, 0.00114145]])
model.batch_norm_t7.running_mean.data = torch.tensor([-83.4, -457.0])
model.batch_norm_t7.running_var.data = torch.tensor([244000.0, 367000.0])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
model = quantize_fx.prepare_fx(model, tq.get_default_qconfig_mapping('x86').set_global(qconfig), example).eval()
model(*example)
model = quantize_fx.convert_to_reference_fx(model)
