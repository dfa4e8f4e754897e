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


class BlockT4(nn.Module):
    def forward(self, t2):
        t4 = F.interpolate(t2, size=2)
        return t4


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('batch_norm_t2_running_mean', torch.ones((2,), dtype=torch.float32))
        self.register_buffer('batch_norm_t2_running_var', torch.ones((2,), dtype=torch.float32))
        self.batch_norm_t2_weight = nn.Parameter(torch.ones((2,)))
        self.batch_norm_t2_bias = nn.Parameter(torch.ones((2,)))
        self.block_t4 = BlockT4()

    def forward(self, t1):
        t2 = F.batch_norm(t1, self.batch_norm_t2_running_mean, self.batch_norm_t2_running_var, self.batch_norm_t2_weight, self.batch_norm_t2_bias)
        t4 = self.block_t4(t2)
        return t4


def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    def calibrate(model, calibration):
        for args in calibration:
            model(*args)
    model = torch.jit.trace(model, inputs[0], strict=False, check_trace=False)
    return tq.quantize_jit(model, {'': qconfig, 'block_t4': None}, calibrate, [calibration])


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t1 = torch.tensor([[[[-0.977, 0.794], [0.0, -0.672]]]])
inputs = [(x1.clone(),) for x1 in t1]
t1 = torch.tensor([[[[-0.984, 0.765], [0.0273, -0.702]]], [[[0.931, 1.62], [-0.424, -1.16]]], [[[1.99, 0.642], [-1.25, -0.567]]], [[[1.88, -1.12], [-0.768, 0.379]]], [[[-1.04, 1.17], [0.0809, -0.796]]], [[[1.92, 0.718], [-0.993, -0.657]]]])
calibration = [(x1.clone(),) for x1 in t1]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.batch_norm_t2_running_mean = torch.tensor([-1.31, -0.0247])
model.batch_norm_t2_running_var = torch.tensor([1.11, 1.79])
model.batch_norm_t2_weight.data = torch.tensor([-1.42, -1.44])
model.batch_norm_t2_bias.data = torch.tensor([-0.11, 0.618])
model = quantize(model, calibration)

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
