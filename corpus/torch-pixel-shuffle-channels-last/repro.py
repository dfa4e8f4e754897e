"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
import torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
from torch.utils._pytree import tree_leaves
torch.set_grad_enabled(False)


class Model(nn.Module):
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.02, 0, 0, 255, torch.uint8)
        t1 = F.pixel_shuffle(qd.dequantize_per_tensor(t0, 0.02, 0, 0, 255, torch.uint8), upscale_factor=1)
        t1 = qd.quantize_per_tensor(t1, 0.02, 0, 0, 255, torch.uint8)
        return qd.dequantize_per_tensor(t1, 0.02, 0, 0, 255, torch.uint8)


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[[[[-0.22, -0.5]]], [[[3.18, 2.66]]]]]])
inputs = [(x0.clone(memory_format=torch.channels_last_3d),) for x0 in t0]
torch.backends.quantized.engine = 'x86'
model = Model().eval()

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = [arrays(model(*args)) for args in inputs][0]
