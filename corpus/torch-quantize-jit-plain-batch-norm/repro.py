"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
import torch.ao.quantization as tq
import torch.nn.functional as F
from torch import nn
from torch.utils._pytree import tree_leaves
torch.set_grad_enabled(False)


class BlockT5(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('batch_norm_t5_running_mean', torch.ones((2,), dtype=torch.float32))
        self.register_buffer('batch_norm_t5_running_var', torch.ones((2,), dtype=torch.float32))

    def forward(self, t4):
        t5 = F.batch_norm(t4, self.batch_norm_t5_running_mean, self.batch_norm_t5_running_var, None, None)
        return t5


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1d_t4_weight = nn.Parameter(torch.ones((2, 1, 1)))
        self.block_t5 = BlockT5()
        self.conv1d_t6_weight = nn.Parameter(torch.ones((2, 2, 2)))

    def forward(self, t3):
        t4 = F.conv1d(t3, self.conv1d_t4_weight, None)
        t5 = self.block_t5(t4)
        t6 = F.conv1d(t5, self.conv1d_t6_weight, None)
        return t6


def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    def calibrate(model, calibration):
        for args in calibration:
            model(*args)
    model = torch.jit.script(model)
    return tq.quantize_jit(model, {'': qconfig, 'block_t5': None}, calibrate, [calibration])


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t3 = torch.tensor([[[[-6.14, -6.14]], [[-9.21, -9.21]]]])
inputs = [(x3.clone(),) for x3 in t3]
t3 = torch.tensor([[[[-6.08, -6.08]], [[-9.24, -9.24]]], [[[-9.08, -9.08]], [[-0.205, -0.205]]], [[[-2.75, -2.75]], [[-3.02, -3.02]]], [[[-2.05, -2.05]], [[1.27, 1.27]]], [[[-2.75, -2.75]], [[-4.96, -4.96]]], [[[-1.8, -1.8]], [[-5.02, -5.02]]]])
calibration = [(x3.clone(),) for x3 in t3]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.conv1d_t4_weight.data = torch.tensor([[[1.4133888]], [[0.7503762]]])
model.block_t5.batch_norm_t5_running_mean = torch.tensor([-0.239, -4.19])
model.block_t5.batch_norm_t5_running_var = torch.tensor([19.4, 4.61])
model.conv1d_t6_weight.data = torch.tensor([[[1.359375, -0.15625], [0.0, 0.0]], [[0.0, 0.0], [1.421875, 1.765625]]])
model = quantize(model, calibration)

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
