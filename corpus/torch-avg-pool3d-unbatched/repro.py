"""pytorch-kernel: Quantized avg_pool3d raises on an unbatched input, which quantize_jit gives it.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn.functional as F, torch.nn as nn
class BlockT2(nn.Module):
    def forward(self, t0):
        return F.avg_pool3d(t0, kernel_size=(1, 1, 1))
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv2d_t1_weight = nn.Parameter(torch.tensor([[[[0.37035668]]]]))
        self.block_t2 = BlockT2()
    def forward(self, t0):
        return (F.conv2d(t0, self.conv2d_t1_weight, None), self.block_t2(t0))
example = (torch.tensor([[[[0.453, 0.453]]]]),)
model = Model().eval().requires_grad_(False)
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
def calibrate(model, calibration):
    for args in calibration:
        model(*args)
model = tq.quantize_jit(torch.jit.script(model), {'': qconfig, 'block_t2': None}, calibrate, [[example]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
(plain := torch.jit.optimized_execution(False)).__enter__()
result = model(*example)
