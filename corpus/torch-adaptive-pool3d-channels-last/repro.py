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
    def forward(self, t0):
        t0 = torch.quantize_per_tensor(t0, 0.04, 0, torch.quint8)
        t1 = F.adaptive_avg_pool3d(t0, output_size=(2, 2, 2))
        return t1.dequantize()


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[[[0.96, 3.36], [1.4, 0.0]], [[0.72, 0.6], [2.44, 1.04]]]]])
inputs = [(x0.clone(memory_format=torch.channels_last),) for x0 in t0]
torch.backends.quantized.engine = 'fbgemm'
model = Model().eval()

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
# All that rounding allows. NaN allows anything.
low = np.array([[[[0.9599975681, 3.359997568], [1.399997568, -2.431869507e-06]], [[0.7199975681, 0.5999975681], [2.439997568, 1.039997568]]]])
high = np.array([[[[0.9600024319, 3.360002432], [1.400002432, 2.431869507e-06]], [[0.7200024319, 0.6000024319], [2.440002432, 1.040002432]]]])
got = got[0]
print('got', got, 'allowed from', low, 'to', high, sep='\n')
assert got.shape == low.shape
assert ((low <= got) & (got <= high) | np.isnan(low)).all()
