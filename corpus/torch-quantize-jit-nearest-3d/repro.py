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


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv3d_t1_weight = nn.Parameter(torch.ones((1, 1, 1, 1, 1)))

    def forward(self, t0):
        t1 = F.conv3d(t0, self.conv3d_t1_weight, None)
        t2 = F.interpolate(t1, size=(1, 1, 1))
        return t2


def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    def calibrate(model, calibration):
        for args in calibration:
            model(*args)
    model = torch.jit.script(model)
    return tq.quantize_jit(model, {'': qconfig}, calibrate, [calibration])


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[[[[1.74, 1.74]]]]]])
inputs = [(x0.clone(),) for x0 in t0]
t0 = torch.tensor([[[[[[1.75, 1.75]]]]], [[[[[-0.339, -0.339]]]]], [[[[[-0.0254, -0.0254]]]]], [[[[[0.918, 0.918]]]]], [[[[[-0.475, -0.475]]]]], [[[[[6.88, 6.88]]]]]])
calibration = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.conv3d_t1_weight.data = torch.tensor([[[[[-0.7370704]]]]])
model = quantize(model, calibration)

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
