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


class BlockT2(nn.Module):
    def forward(self, t0):
        t2 = F.avg_pool3d(t0, kernel_size=(1, 1, 1))
        return t2


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv2d_t1_weight = nn.Parameter(torch.ones((1, 1, 1, 1)))
        self.block_t2 = BlockT2()

    def forward(self, t0):
        t1 = F.conv2d(t0, self.conv2d_t1_weight, None)
        t2 = self.block_t2(t0)
        return t1, t2


def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    def calibrate(model, calibration):
        for args in calibration:
            model(*args)
    model = torch.jit.script(model)
    return tq.quantize_jit(model, {'': qconfig, 'block_t2': None}, calibrate, [calibration])


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[[[0.453, 0.453]]]]])
inputs = [(x0.clone(),) for x0 in t0]
t0 = torch.tensor([[[[[0.45, 0.45]]]], [[[[0.0335, 0.0335]]]], [[[[-0.345, -0.345]]]], [[[[-0.576, -0.576]]]], [[[[0.125, 0.125]]]], [[[[0.723, 0.723]]]]])
calibration = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.conv2d_t1_weight.data = torch.tensor([[[[0.37035668]]]])
model = quantize(model, calibration)

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
