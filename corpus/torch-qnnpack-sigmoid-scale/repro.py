"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
import torch.ao.nn.quantized as nnq
from torch import nn
from torch.utils._pytree import tree_leaves
torch.set_grad_enabled(False)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.sigmoid_t1 = nnq.Sigmoid(1.0, 0)

    def forward(self, t0):
        t0 = torch.quantize_per_tensor(t0, 0.007, 0, torch.quint8)
        t1 = self.sigmoid_t1(t0)
        return t1.dequantize()


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[1.06, 1.64], [1.14, 0.399]]])
inputs = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'qnnpack'
model = Model().eval()
model.sigmoid_t1.output_scale = 0.003
model.sigmoid_t1.output_zero_point = 0

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
