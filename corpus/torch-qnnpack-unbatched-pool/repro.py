"""pytorch-kernel: On qnnpack, avg_pool raises on an unbatched input, which quantize_jit gives it.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn.functional as F, torch.nn as nn
class BlockT2(nn.Module):
    def forward(self, t1):
        return F.avg_pool2d(t1, kernel_size=(4, 2), padding=(2, 0))
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1d_t1_weight = nn.Parameter(torch.tensor([[[0.1015625, -0.009765625], [0.052734375, -0.005859375]], [[0.041015625, 0.01953125], [0.01953125, -0.111328125]]]))
        self.block_t2 = BlockT2()
    def forward(self, t0):
        return self.block_t2(F.conv1d(t0, self.conv1d_t1_weight, None))
example = (torch.tensor([[[1.79, -2.31, -5.77], [0.808, 1.62, -2.54]], [[7.1, 4.56, -6.64], [5.6, 2.54, 7.21]]]),)
torch.backends.quantized.engine = 'qnnpack'
model = Model().eval().requires_grad_(False)
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
def calibrate(model, calibration):
    for args in calibration:
        model(*args)
model = tq.quantize_jit(torch.jit.script(model), {'': qconfig, 'block_t2': None}, calibrate, [[example]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
(plain := torch.jit.optimized_execution(False)).__enter__()
result = model(*example)
