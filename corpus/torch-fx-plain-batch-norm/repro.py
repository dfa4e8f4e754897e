"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
import torch.ao.quantization as tq
from torch import nn
from torch.ao.quantization import quantize_fx
from torch.utils._pytree import tree_leaves
torch.set_grad_enabled(False)


class BlockT5(nn.Module):
    def __init__(self):
        super().__init__()
        self.batch_norm_t5 = nn.BatchNorm2d(1, affine=False)

    def forward(self, t4):
        t5 = self.batch_norm_t5(t4)
        return t5


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.batch_norm_t4 = nn.BatchNorm2d(1, affine=True)
        self.block_t5 = BlockT5()
        self.batch_norm_t6 = nn.BatchNorm2d(1, affine=True)

    def forward(self, t2):
        t4 = self.batch_norm_t4(t2)
        t5 = self.block_t5(t4)
        t6 = self.batch_norm_t6(t5)
        return t6


def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    mapping = tq.get_default_qconfig_mapping('x86').set_global(qconfig)
    mapping.set_module_name('block_t5', None)
    model = quantize_fx.prepare_fx(model, mapping, inputs[0]).eval()
    for args in calibration:
        model(*args)
    return quantize_fx.convert_fx(model)


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t2 = torch.tensor([[[[[0.181, 0.0]]], [[[2.63, -0.181]]]]])
inputs = [(x2.clone(),) for x2 in t2]
t2 = torch.tensor([[[[[0.168, 0.000381]]], [[[2.59, -0.176]]]], [[[[1.09, -0.405]]], [[[-0.0697, 1.17]]]], [[[[2.44, 0.0088]]], [[[1.03, -0.76]]]], [[[[0.904, 1.74]]], [[[3.2, 1.18]]]], [[[[0.926, 1.36]]], [[[-0.127, 0.763]]]], [[[[1.01, 2.04]]], [[[0.266, 1.22]]]]])
calibration = [(x2.clone(),) for x2 in t2]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.batch_norm_t4.running_mean.data = torch.tensor([0.085])
model.batch_norm_t4.running_var.data = torch.tensor([1.87])
model.batch_norm_t4.weight.data = torch.tensor([1.37])
model.batch_norm_t4.bias.data = torch.tensor([0.429])
model.block_t5.batch_norm_t5.running_mean.data = torch.tensor([-0.00782])
model.block_t5.batch_norm_t5.running_var.data = torch.tensor([2.38])
model.batch_norm_t6.running_mean.data = torch.tensor([0.421])
model.batch_norm_t6.running_var.data = torch.tensor([0.569])
model.batch_norm_t6.weight.data = torch.tensor([-1.28])
model.batch_norm_t6.bias.data = torch.tensor([0.497])
model = quantize(model, calibration)
got = [arrays(model(*args)) for args in inputs][0]
