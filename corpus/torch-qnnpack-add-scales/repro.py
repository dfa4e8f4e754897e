"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
from torch import nn
from torch.utils._pytree import tree_leaves
torch.set_grad_enabled(False)


class Model(nn.Module):
    def forward(self, t0, t1):
        t0 = torch.quantize_per_tensor(t0, 1e-09, 0, torch.quint8)
        t1 = torch.quantize_per_tensor(t1, 1e-09, 0, torch.quint8)
        t2 = torch.ops.quantized.add(t0, t1, 0.1, 0)
        return t2.dequantize()


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[1e-06, 1e-06]]])
t1 = torch.tensor([[[2e-07, 1.16e-07]]])
inputs = [(x0.clone(), x1.clone(),) for x0, x1 in zip(t0, t1)]
torch.backends.quantized.engine = 'qnnpack'
model = Model().eval()

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
