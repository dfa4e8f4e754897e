"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import io
import torch
from torch import nn
from torch.utils._pytree import tree_leaves
torch.set_grad_enabled(False)
(plain := torch.jit.optimized_execution(False)).__enter__()


class Model(nn.Module):
    def forward(self, t0):
        t0 = torch.quantize_per_tensor(t0, 0.02, 0, torch.quint8)
        t1 = torch.div(t0.dequantize(), 2.04)
        t1 = torch.quantize_per_tensor(t1, 0.006, 0, torch.quint8)
        return t1.dequantize()


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([1.1])
inputs = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
before = arrays(model(*inputs[0]))

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
file = io.BytesIO()
torch.jit.save(torch.jit.trace(model, inputs[0], strict=False, check_trace=False), file)
model = torch.jit.load(io.BytesIO(file.getvalue()))
after = arrays(model(*inputs[0]))
print('before', before, 'after', after, sep='\n')
np.testing.assert_equal(after, before)
