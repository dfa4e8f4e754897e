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
        self.linear_t1 = nnq.Linear(2, 1, False)

    def forward(self, t0):
        t0 = torch.quantize_per_tensor(t0, 1.0, 0, torch.quint8)
        t1 = self.linear_t1(t0)
        return t1


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[255.0, 255.0]]])
inputs = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'fbgemm'
model = Model().eval()
model.linear_t1.set_weight_bias(torch.quantize_per_tensor(torch.tensor([[127.0, 127.0]]), 1.0, 0, torch.qint8), None)
model.linear_t1.scale = 256.0
model.linear_t1.zero_point = 0

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
# All that rounding allows. NaN allows anything.
low = np.array([[253]])
high = low
got = got[0]
print('got', got, 'allowed from', low, 'to', high, sep='\n')
assert got.shape == low.shape
assert ((low <= got) & (got <= high) | np.isnan(low)).all()
