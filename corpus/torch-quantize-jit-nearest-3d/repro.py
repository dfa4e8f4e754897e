"""pytorch-kernel: After quantize_jit, nearest interpolation calls the kernel for another number of axes.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn.functional as F, torch.nn as nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv3d_t1_weight = nn.Parameter(torch.tensor([[[[[-0.7370704]]]]]))
    def forward(self, t0):
        return F.interpolate(F.conv3d(t0, self.conv3d_t1_weight, None), size=(1, 1, 1))
example = (torch.tensor([[[[[1.74, 1.74]]]]]),)
model = Model().eval().requires_grad_(False)
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
def calibrate(model, calibration):
    for args in calibration:
        model(*args)
model = tq.quantize_jit(torch.jit.script(model), {'': qconfig}, calibrate, [[example]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
(plain := torch.jit.optimized_execution(False)).__enter__()
result = model(*example)
