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
    def forward(self, t5):
        t5 = torch.quantize_per_tensor(t5, 0.013383, 0, torch.quint8)
        t6 = F.max_pool2d(t5, kernel_size=(2, 1), stride=(1, 2), padding=(1, 0))
        return t6.dequantize()


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t5 = torch.tensor([[[[[3.185154]], [[3.064707]]]]])
inputs = [(x5.clone(),) for x5 in t5]
torch.backends.quantized.engine = 'fbgemm'
model = Model().eval()

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
# All that rounding allows. NaN allows anything.
low = np.array([[[[3.185153186], [3.185153186]], [[3.064706186], [3.064706186]]]])
high = np.array([[[[3.185154814], [3.185154814]], [[3.064707814], [3.064707814]]]])
got = got[0]
print('got', got, 'allowed from', low, 'to', high, sep='\n')
assert got.shape == low.shape
assert ((low <= got) & (got <= high) | np.isnan(low)).all()
