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


class BlockT6(nn.Module):
    def forward(self, t5):
        t6 = F.channel_shuffle(t5, groups=1)
        return t6


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block_t6 = BlockT6()

    def forward(self, t4):
        t5 = F.adaptive_avg_pool1d(t4, output_size=1)
        t6 = self.block_t6(t5)
        t7 = F.adaptive_avg_pool1d(t6, output_size=1)
        return t7


def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    mapping = tq.get_default_qconfig_mapping('x86').set_global(qconfig)
    mapping.set_module_name('block_t6', None)
    model = quantize_fx.prepare_fx(model, mapping, inputs[0]).eval()
    for args in calibration:
        model(*args)
    return quantize_fx.convert_fx(model)


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t4 = torch.tensor([[[[-0.475, 1.16]]]])
inputs = [(x4.clone(),) for x4 in t4]
t4 = torch.tensor([[[[-0.484, 1.16]]], [[[1.11, 1.8]]], [[[0.229, 1.42]]], [[[2.66, 2.6]]], [[[3.55, 2.8]]], [[[2.91, 2.55]]]])
calibration = [(x4.clone(),) for x4 in t4]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model = quantize(model, calibration)

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
