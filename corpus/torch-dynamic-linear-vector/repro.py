"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
import torch.ao.quantization as tq
from torch import nn
from torch.utils._pytree import tree_leaves
torch.set_grad_enabled(False)


class BlockT5(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t5 = nn.Linear(2, 1, False)

    def forward(self, t4):
        t5 = self.linear_t5(t4)
        return t5


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block_t5 = BlockT5()

    def forward(self, t4):
        t5 = self.block_t5(t4)
        return t5


def quantize(model, calibration):
    qconfig = tq.QConfig(tq.default_dynamic_quant_observer, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    return tq.quantize_dynamic(model, {nn.Linear: qconfig, 'block_t5': None})


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t4 = torch.tensor([[0.0, 0.0]])
inputs = [(x4.clone(),) for x4 in t4]
t4 = torch.tensor([[0.0, 0.0], [0.0, 3.17], [0.0, 2.14], [0.0, 1.75], [0.0, 4.76], [0.0, 5.41]])
calibration = [(x4.clone(),) for x4 in t4]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.block_t5.linear_t5.weight.data = torch.tensor([[-1.5887232, -1.5887232]])
model = quantize(model, calibration)

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
