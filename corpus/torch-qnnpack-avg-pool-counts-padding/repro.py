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
    def forward(self, t4):
        t4 = torch.quantize_per_tensor(t4, 0.04, 0, torch.quint8)
        t5 = F.avg_pool1d(t4, kernel_size=(2,), padding=1, count_include_pad=False)
        return t5.dequantize()


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t4 = torch.tensor([[[[2.4], [0.72]], [[1.32], [1.92]]]])
inputs = [(x4.clone(),) for x4 in t4]
torch.backends.quantized.engine = 'qnnpack'
model = Model().eval()

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
# All that rounding allows. NaN allows anything.
low = np.array([[[2.399997568], [0.7199975681]], [[1.319997568], [1.919997568]]])
high = np.array([[[2.400002432], [0.7200024319]], [[1.320002432], [1.920002432]]])
got = got[0]
print('got', got, 'allowed from', low, 'to', high, sep='\n')
assert got.shape == low.shape
assert ((low <= got) & (got <= high) | np.isnan(low)).all()
