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


class BlockT4(nn.Module):
    def forward(self, t3):
        t4 = F.interpolate(t3, scale_factor=(2.0,))
        return t4


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block_t4 = BlockT4()

    def forward(self, t2):
        t3 = F.avg_pool1d(t2, kernel_size=2)
        t4 = self.block_t4(t3)
        t5 = F.max_pool2d(t4, kernel_size=(2, 1))
        return t5


def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    mapping = tq.get_default_qconfig_mapping('x86').set_global(qconfig)
    mapping.set_module_name('block_t4', None)
    model = quantize_fx.prepare_fx(model, mapping, inputs[0]).eval()
    for args in calibration:
        model(*args)
    return quantize_fx.convert_fx(model)


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t2 = torch.tensor([[[[-0.858, 2.35], [-1.4, 3.75]], [[-1.22, -0.858], [-2.03, 1.76]]]])
inputs = [(x2.clone(),) for x2 in t2]
t2 = torch.tensor([[[[-0.838, 2.37], [-1.4, 3.77]], [[-1.24, -0.853], [-2.05, 1.77]]], [[[-1.22, 1.03], [0.294, -0.324]], [[1.67, 0.522], [-1.38, -0.538]]], [[[-1.44, -1.42], [-1.03, 2.52]], [[2.09, -1.14], [1.9, 0.293]]], [[[-0.718, -4.12], [-3.32, 0.292]], [[-1.24, 0.45], [1.4, -1.47]]], [[[-1.46, 0.861], [1.73, -4.84]], [[-1.02, -0.528], [-1.48, -1.73]]], [[[2.61, -2.36], [2.42, 0.546]], [[3.69, 1.16], [-1.48, -1.07]]]])
calibration = [(x2.clone(),) for x2 in t2]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model = quantize(model, calibration)

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
