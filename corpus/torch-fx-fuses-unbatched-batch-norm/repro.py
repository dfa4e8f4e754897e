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


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1d_t4 = nn.Conv1d(2, 2, (3,), bias=False, padding=1)
        self.batch_norm_t5 = nn.BatchNorm1d(3, affine=False)

    def forward(self, t3):
        t4 = self.conv1d_t4(t3)
        t5 = self.batch_norm_t5(t4)
        return t5


def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    mapping = tq.get_default_qconfig_mapping('x86').set_global(qconfig)
    model = quantize_fx.prepare_fx(model, mapping, inputs[0]).eval()
    for args in calibration:
        model(*args)
    return quantize_fx.convert_to_reference_fx(model)


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t3 = torch.tensor([[[-1.7, -0.158, 1.35], [0.396, -0.594, -0.277]]])
inputs = [(x3.clone(),) for x3 in t3]
t3 = torch.tensor([[[-1.71, -0.151, 1.33], [0.398, -0.601, -0.297]], [[2.29, 2.03, 1.3], [-2.12, -0.318, 1.23]], [[0.995, 0.964, -1.3], [-0.118, -0.693, -0.96]], [[-0.571, -1.83, -0.0555], [1.0, 1.25, 0.701]], [[0.27, 0.192, 1.95], [0.514, 0.551, -1.02]], [[-0.598, -0.604, -2.21], [0.0564, -0.999, 1.33]]])
calibration = [(x3.clone(),) for x3 in t3]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.conv1d_t4.weight.data = torch.tensor([[[-0.14404996, -0.07682664, -0.5761998], [0.0, 0.0, 0.0]], [[0.1866164, 0.5505184, -0.2332705], [0.0, 0.0, 0.0]]])
model.batch_norm_t5.running_mean.data = torch.tensor([0.24, -0.26, 0.363])
model.batch_norm_t5.running_var.data = torch.tensor([0.587, 2.08, 1.57])
model = quantize(model, calibration)
got = [arrays(model(*args)) for args in inputs][0]
