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
    def forward(self, t1):
        t1 = torch.quantize_per_tensor(t1, 0.1, 0, torch.quint8)
        t2 = F.hardtanh(t1)
        return t2.dequantize()


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t1 = torch.tensor([[[[[0.4, 0.5, 1.3]], [[0.0, 0.0, 0.0]]]]])
inputs = [(x1.clone(memory_format=torch.channels_last),) for x1 in t1]
torch.backends.quantized.engine = 'qnnpack'
model = Model().eval()

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
# All that rounding allows. NaN allows anything.
low = np.array([[[[0.3999939203, 0.4999939203, 0.9999939203]], [[-6.079673767e-06, -6.079673767e-06, -6.079673767e-06]]]])
high = np.array([[[[0.4000060797, 0.5000060797, 1.00000608]], [[6.079673767e-06, 6.079673767e-06, 6.079673767e-06]]]])
got = got[0]
print('got', got, 'allowed from', low, 'to', high, sep='\n')
assert got.shape == low.shape
assert ((low <= got) & (got <= high) | np.isnan(low)).all()
