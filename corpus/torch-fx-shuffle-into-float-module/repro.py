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
    def forward(self, t2, t1):
        t3 = torch.sub(t2, t1)
        return t3


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block_t3 = BlockT3()

    def forward(self, t0):
        t1 = F.relu6(t0)
        t2 = F.channel_shuffle(t1, groups=3)
        t3 = self.block_t3(t2, t1)
        t4 = torch.flatten(t2)
        return t3, t4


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


t0 = torch.tensor([[[[[0.208]], [[0.0669]], [[-0.119]]]]])
inputs = [(x0.clone(),) for x0 in t0]
t0 = torch.tensor([[[[[0.207]], [[0.0696]], [[-0.121]]]], [[[[-0.731]], [[0.433]], [[0.272]]]], [[[[-0.306]], [[0.561]], [[0.15]]]], [[[[0.0259]], [[0.137]], [[-0.153]]]], [[[[0.472]], [[-0.428]], [[0.384]]]], [[[[0.699]], [[0.611]], [[0.0818]]]]])
calibration = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model = quantize(model, calibration)

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
