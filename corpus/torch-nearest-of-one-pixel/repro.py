"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._pytree import tree_leaves
torch.set_grad_enabled(False)


class Model(nn.Module):
    def forward(self, t3):
        t3 = torch.quantize_per_tensor(t3, 0.008, 0, torch.quint8)
        t4 = F.interpolate(t3, size=(2, 1))
        return t4.dequantize()


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t3 = torch.tensor([[[[[0.016]], [[0.376]]], [[[0.224]], [[0.088]]]]])
inputs = [(x3.clone(),) for x3 in t3]
torch.backends.quantized.engine = 'x86'
model = Model().eval()

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
# All that rounding allows. NaN allows anything.
low = np.array([[[[0.01599951363], [0.01599951363]], [[0.3759995136], [0.3759995136]]], [[[0.2239995136], [0.2239995136]], [[0.08799951363], [0.08799951363]]]])
high = np.array([[[[0.01600048637], [0.01600048637]], [[0.3760004864], [0.3760004864]]], [[[0.2240004864], [0.2240004864]], [[0.08800048637], [0.08800048637]]]])
got = got[0]
print('got', got, 'allowed from', low, 'to', high, sep='\n')
assert got.shape == low.shape
assert ((low <= got) & (got <= high) | np.isnan(low)).all()
