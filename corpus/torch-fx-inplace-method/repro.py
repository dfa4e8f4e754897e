"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
import torch.ao.quantization as tq
import torch.nn.functional as F
from torch import nn
from torch.ao.quantization import quantize_fx
from torch.utils._pytree import tree_leaves
torch.set_grad_enabled(False)


class BlockT3(nn.Module):
    def forward(self, t2):
        t3 = t2.sigmoid_()
        return t3


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block_t3 = BlockT3()

    def forward(self, t1):
        t2 = F.sigmoid(t1)
        t3 = self.block_t3(t2)
        t4 = F.sigmoid(t3)
        return t4


def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    mapping = tq.get_default_qconfig_mapping('x86').set_global(qconfig)
    mapping.set_module_name('block_t3', None)
    model = quantize_fx.prepare_fx(model, mapping, inputs[0]).eval()
    for args in calibration:
        model(*args)
    return quantize_fx.convert_fx(model)


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t1 = torch.tensor([[[1.2, 1.48], [0.623, 0.972]]])
inputs = [(x1.clone(),) for x1 in t1]
t1 = torch.tensor([[[1.2, 1.49], [0.617, 0.976]], [[0.891, 0.975], [0.525, 0.571]], [[0.967, 1.51], [0.544, 0.8]], [[1.37, 1.96], [1.01, 1.88]], [[0.691, 0.948], [0.527, 1.39]], [[0.906, 1.21], [0.972, 1.72]]])
calibration = [(x1.clone(),) for x1 in t1]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model = quantize(model, calibration)

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
