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


class BlockT2(nn.Module):
    def forward(self, t0):
        t2 = F.max_pool3d(t0, kernel_size=(1, 2, 2))
        return t2


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t1_weight = nn.Parameter(torch.ones((2, 2)))
        self.block_t2 = BlockT2()

    def forward(self, t0):
        t1 = F.linear(t0, self.linear_t1_weight, bias=None)
        t2 = self.block_t2(t0)
        return t1, t2


def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    def calibrate(model, calibration):
        for args in calibration:
            model(*args)
    model = torch.jit.script(model)
    return tq.quantize_jit(model, {'': qconfig, 'block_t2': None}, calibrate, [calibration])


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[[[[-0.718, -0.608], [6.02, 0.884]]]]]])
inputs = [(x0.clone(),) for x0 in t0]
t0 = torch.tensor([[[[[[-0.738, -0.623], [6.01, 0.911]]]]], [[[[[11.3, 9.8], [-1.55, 9.81]]]]], [[[[[0.0105, -1.54], [6.56, 11.2]]]]], [[[[[7.83, -0.276], [8.32, 3.91]]]]], [[[[[10.7, 7.88], [10.9, 9.71]]]]], [[[[[-1.61, 6.44], [4.16, -0.843]]]]]])
calibration = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'qnnpack'
model = Model().eval()
model.linear_t1_weight.data = torch.tensor([[0.23752075, 0.16473214], [0.32180232, 0.42906976]])
model = quantize(model, calibration)

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
