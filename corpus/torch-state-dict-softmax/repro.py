"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import io
import torch
import torch.ao.nn.quantized as nnq
from torch import nn
from torch.utils._pytree import tree_leaves
torch.set_grad_enabled(False)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.softmax_t1 = nnq.Softmax(0)

    def forward(self, t0):
        t0 = torch.quantize_per_tensor(t0, 0.04, 128, torch.quint8)
        t1 = self.softmax_t1(t0)
        return t1


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[-1.0, -0.82, -0.64]])
inputs = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.softmax_t1.scale = 0.005
model.softmax_t1.zero_point = 30
before = arrays(model(*inputs[0]))

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
file = io.BytesIO()
torch.save(model.state_dict(), file)
model = Model().eval()
model.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=False))
after = arrays(model(*inputs[0]))
print('before', before, 'after', after, sep='\n')
np.testing.assert_equal(after, before)
