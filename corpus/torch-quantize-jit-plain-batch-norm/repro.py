"""pytorch-kernel: quantize_jit quantizes a batch norm without weights, and the model does not run.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn.functional as F, torch.nn as nn
class BlockT5(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('batch_norm_t5_running_mean', torch.ones((2,), dtype=torch.float32))
        self.register_buffer('batch_norm_t5_running_var', torch.ones((2,), dtype=torch.float32))
    def forward(self, t4):
        return F.batch_norm(t4, self.batch_norm_t5_running_mean, self.batch_norm_t5_running_var, None, None)
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1d_t4_weight = nn.Parameter(torch.tensor([[[1.4133888]], [[0.7503762]]]))
        self.block_t5 = BlockT5()
        self.conv1d_t6_weight = nn.Parameter(torch.tensor([[[1.359375, -0.15625], [0.0, 0.0]], [[0.0, 0.0], [1.421875, 1.765625]]]))
    def forward(self, t3):
        return F.conv1d(self.block_t5(F.conv1d(t3, self.conv1d_t4_weight, None)), self.conv1d_t6_weight, None)
example = (torch.tensor([[[-6.14, -6.14]], [[-9.21, -9.21]]]),)
model = Model().eval().requires_grad_(False)
model.block_t5.batch_norm_t5_running_mean = torch.tensor([-0.239, -4.19])
model.block_t5.batch_norm_t5_running_var = torch.tensor([19.4, 4.61])
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
def calibrate(model, calibration):
    for args in calibration:
        model(*args)
model = tq.quantize_jit(torch.jit.script(model), {'': qconfig, 'block_t5': None}, calibrate, [[example]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
(plain := torch.jit.optimized_execution(False)).__enter__()
result = model(*example)
