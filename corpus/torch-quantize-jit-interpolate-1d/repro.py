"""pytorch-kernel: quantize_jit quantizes 1-D and trilinear interpolation, for which there is no kernel.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn.functional as F, torch.nn as nn
class BlockT4(nn.Module):
    def forward(self, t2):
        return F.interpolate(t2, size=2)
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('batch_norm_t2_running_mean', torch.ones((2,), dtype=torch.float32))
        self.register_buffer('batch_norm_t2_running_var', torch.ones((2,), dtype=torch.float32))
        self.batch_norm_t2_weight = nn.Parameter(torch.tensor([-1.42, -1.44]))
        self.batch_norm_t2_bias = nn.Parameter(torch.tensor([-0.11, 0.618]))
        self.block_t4 = BlockT4()
    def forward(self, t1):
        t2 = F.batch_norm(t1, self.batch_norm_t2_running_mean, self.batch_norm_t2_running_var, self.batch_norm_t2_weight, self.batch_norm_t2_bias)
        return self.block_t4(t2)
example = (torch.tensor([[[-0.977, 0.794], [0.0, -0.672]]]),)
model = Model().eval().requires_grad_(False)
model.batch_norm_t2_running_mean = torch.tensor([-1.31, -0.0247])
model.batch_norm_t2_running_var = torch.tensor([1.11, 1.79])
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
def calibrate(model, calibration):
    for args in calibration:
        model(*args)
model = torch.jit.trace(model, example, strict=False, check_trace=False)
model = tq.quantize_jit(model, {'': qconfig, 'block_t4': None}, calibrate, [[example]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
(plain := torch.jit.optimized_execution(False)).__enter__()
result = model(*example)
