"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
from torch import nn
from torch.utils._pytree import tree_leaves
import tvm
from tvm import relax
import onnx, tempfile
from tvm.relax.frontend.onnx import from_onnx
torch.set_grad_enabled(False)


class Model(nn.Module):
    def forward(self, t2):
        t2 = torch.quantize_per_tensor(t2, 0.007, 0, torch.qint8)
        t3 = torch.ops.quantized.add(t2, t2, 0.01, 0)
        return t3.dequantize()


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t2 = torch.tensor([[[1.06, 1.5], [0.875, 0.364]]])
inputs = [(x2.clone(),) for x2 in t2]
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
# All that rounding allows. NaN allows anything.
low = np.array([[1.269999392, 1.269999392], [1.269999392, 0.729999392]])
high = np.array([[1.270000608, 1.270000608], [1.270000608, 0.730000608]])
got = got[0]
print('got', got, 'allowed from', low, 'to', high, sep='\n')
assert got.shape == low.shape
assert ((low <= got) & (got <= high) | np.isnan(low)).all()
