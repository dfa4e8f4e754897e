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
(plain := torch.jit.optimized_execution(False)).__enter__()


class BlockT3(nn.Module):
    def forward(self, t2):
        t3 = torch.clamp(t2, max=0.273)
        return t3


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t1_weight = nn.Parameter(torch.ones((2, 2)))
        self.block_t3 = BlockT3()

    def forward(self, t0):
        t1 = F.linear(t0, self.linear_t1_weight, bias=None)
        t2 = torch.transpose(t1, dim0=0, dim1=-2)
        t3 = self.block_t3(t2)
        return t3


def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    def calibrate(model, calibration):
        for args in calibration:
            model(*args)
    model = torch.jit.script(model)
    return tq.quantize_jit(model, {'': qconfig, 'block_t3': None}, calibrate, [calibration])


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[0.0306, -0.0214], [0.0245, 0.0153]]])
inputs = [(x0.clone(),) for x0 in t0]
t0 = torch.tensor([[[0.0296, -0.0216], [0.0248, 0.0148]], [[0.000111, 0.0623], [-0.0122, 0.0143]], [[-0.0137, -0.0181], [0.0109, -0.0368]], [[-0.0337, -0.0719], [0.0109, 0.0213]], [[-0.00441, -0.0154], [-0.0269, 0.0507]], [[-0.024, -0.0384], [0.014, 0.0654]]])
calibration = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'qnnpack'
model = Model().eval()
model.linear_t1_weight.data = torch.tensor([[1.507426, 1.905614], [1.777625, 2.019382]])
model = quantize(model, calibration)

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
