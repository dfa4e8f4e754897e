"""pytorch-quantizer: prepare_fx folds a batch norm into an unbatched conv1d, whose axis 1 is not its channels.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn as nn
from torch.ao.quantization import quantize_fx
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1d_t4 = nn.Conv1d(2, 2, (3,), bias=False, padding=1)
        self.batch_norm_t5 = nn.BatchNorm1d(3, affine=False)
    def forward(self, t3):
        return self.batch_norm_t5(self.conv1d_t4(t3))
example = (torch.tensor([[-1.7, -0.158, 1.35], [0.396, -0.594, -0.277]]),)
model = Model().eval().requires_grad_(False)
model.conv1d_t4.weight.data = torch.tensor([[[-0.14404996, -0.07682664, -0.5761998], [0.0, 0.0, 0.0]], [[0.1866164, 0.5505184, -0.2332705], [0.0, 0.0, 0.0]]])
model.batch_norm_t5.running_mean.data = torch.tensor([0.24, -0.26, 0.363])
model.batch_norm_t5.running_var.data = torch.tensor([0.587, 2.08, 1.57])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
model = quantize_fx.prepare_fx(model, tq.get_default_qconfig_mapping('x86').set_global(qconfig), example).eval()
model(*example)
model = quantize_fx.convert_to_reference_fx(model)
