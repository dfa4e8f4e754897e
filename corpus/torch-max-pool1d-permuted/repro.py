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
        t3 = torch.quantize_per_tensor(t3, 0.03, 0, torch.quint8)
        t5 = torch.permute(t3, dims=(2, -2, 0))
        t6 = F.max_pool1d(t5, kernel_size=(2,), padding=1)
        return t6.dequantize()


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t3 = torch.tensor([[[[2.97], [2.04]], [[4.41], [1.62]]]])
inputs = [(x3.clone(),) for x3 in t3]
torch.backends.quantized.engine = 'x86'
model = Model().eval()

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
# All that rounding allows. NaN allows anything.
low = np.array([[[2.969998176, 4.409998176], [2.039998176, 1.619998176]]])
high = np.array([[[2.970001824, 4.410001824], [2.040001824, 1.620001824]]])
got = got[0]
print('got', got, 'allowed from', low, 'to', high, sep='\n')
assert got.shape == low.shape
assert ((low <= got) & (got <= high) | np.isnan(low)).all()
