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
    def forward(self, t1):
        t2 = F.avg_pool2d(t1, kernel_size=(4, 2), padding=(2, 0))
        return t2


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1d_t1_weight = nn.Parameter(torch.ones((2, 2, 2)))
        self.block_t2 = BlockT2()

    def forward(self, t0):
        t1 = F.conv1d(t0, self.conv1d_t1_weight, None)
        t2 = self.block_t2(t1)
        return t2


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


t0 = torch.tensor([[[[1.79, -2.31, -5.77], [0.808, 1.62, -2.54]], [[7.1, 4.56, -6.64], [5.6, 2.54, 7.21]]]])
inputs = [(x0.clone(),) for x0 in t0]
t0 = torch.tensor([[[[1.78, -2.34, -5.8], [0.831, 1.6, -2.57]], [[7.07, 4.56, -6.65], [5.62, 2.56, 7.19]]], [[[6.85, -2.68, 7.09], [-1.78, 4.83, 6.21]], [[3.45, -0.972, 6.64], [-4.4, -4.07, 3.45]]], [[[6.04, -5.05, -3.66], [-0.995, -2.41, -5.78]], [[-7.23, 0.908, 3.2], [-7.3, -0.919, -6.64]]], [[[2.4, -1.7, -6.61], [-0.443, 0.108, 2.89]], [[2.81, 3.24, -4.87], [4.08, -3.24, -6.22]]], [[[-1.27, -3.34, 5.27], [0.484, -4.61, -0.336]], [[2.52, 7.06, 2.29], [1.62, 4.56, 3.85]]], [[[-2.46, -1.49, 5.77], [5.8, 2.27, 5.48]], [[-4.22, 7.29, -2.4], [5.01, -0.335, -4.08]]]])
calibration = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'qnnpack'
model = Model().eval()
model.conv1d_t1_weight.data = torch.tensor([[[0.1015625, -0.009765625], [0.052734375, -0.005859375]], [[0.041015625, 0.01953125], [0.01953125, -0.111328125]]])
model = quantize(model, calibration)

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
