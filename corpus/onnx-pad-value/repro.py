"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._pytree import tree_leaves
import tvm
from tvm import relax
import onnx, tempfile
from tvm.relax.frontend.onnx import from_onnx
torch.set_grad_enabled(False)


class Model(nn.Module):
    def forward(self, t0):
        t0 = torch.quantize_per_tensor(t0, 0.02, 0, torch.quint8)
        t2 = F.pad(t0, pad=(2, 1), value=0.551)
        return t2.dequantize()


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[2.34, 0.2]]])
inputs = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'x86'
model = Model().eval()

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
path = tempfile.mkdtemp() + '/model.onnx'
torch.onnx.export(model, inputs[0], path, input_names=['input0'], dynamo=False)
module = from_onnx(onnx.load(path))
target = tvm.target.Target('llvm')
executable = tvm.compile(module, target)
main = relax.VirtualMachine(executable, tvm.cpu())['main']
flat = lambda y: [y.numpy()] if hasattr(y, 'numpy') else [z for x in y for z in flat(x)]
run = lambda *xs: flat(main(*[tvm.runtime.tensor(x, tvm.cpu()) for x in xs]))
got = [run(*arrays(args)) for args in inputs][0]
