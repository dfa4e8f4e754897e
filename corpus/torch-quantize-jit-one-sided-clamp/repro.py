"""pytorch-kernel: quantize_jit quantizes a one-sided clamp on qnnpack, which has no such kernel.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn.functional as F, torch.nn as nn
class BlockT3(nn.Module):
    def forward(self, t2):
        return torch.clamp(t2, max=0.273)
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t1_weight = nn.Parameter(torch.tensor([[1.507426, 1.905614], [1.777625, 2.019382]]))
        self.block_t3 = BlockT3()
    def forward(self, t0):
        return self.block_t3(torch.transpose(F.linear(t0, self.linear_t1_weight, bias=None), dim0=0, dim1=-2))
example = (torch.tensor([[0.0306, -0.0214], [0.0245, 0.0153]]),)
torch.backends.quantized.engine = 'qnnpack'
model = Model().eval().requires_grad_(False)
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
def calibrate(model, calibration):
    for args in calibration:
        model(*args)
model = tq.quantize_jit(torch.jit.script(model), {'': qconfig, 'block_t3': None}, calibrate, [[example]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
(plain := torch.jit.optimized_execution(False)).__enter__()
result = model(*example)
