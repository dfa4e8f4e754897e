"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
from torch import nn
import torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
from torch.utils._pytree import tree_leaves
import tvm
from tvm import relax
import onnx, tempfile
from tvm.relax.frontend.onnx import from_onnx
torch.set_grad_enabled(False)


class Model(nn.Module):
    def forward(self, t0):
        t1 = t0
        t1 = qd.quantize_per_tensor(t1, 0.04, 0, 0, 195, torch.uint8)
        return qd.dequantize_per_tensor(t1, 0.04, 0, 0, 195, torch.uint8)


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[3.84, 18.8], [2.01, -14.4]]])
inputs = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'x86'
model = Model().eval()

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
path = tempfile.mkdtemp() + '/model.onnx'
torch.onnx.export(torch.export.export(model, inputs[0]), (), path, input_names=['input0'], external_data=False)
module = from_onnx(onnx.load(path))
target = tvm.target.Target('llvm')
executable = tvm.compile(module, target)
main = relax.VirtualMachine(executable, tvm.cpu())['main']
flat = lambda y: [y.numpy()] if hasattr(y, 'numpy') else [z for x in y for z in flat(x)]
run = lambda *xs: flat(main(*[tvm.runtime.tensor(x, tvm.cpu()) for x in xs]))
got = [run(*arrays(args)) for args in inputs][0]
# All that rounding allows. NaN allows anything.
low = np.array([[3.83999814, 7.79999814], [1.99999814, -1.859664917e-06]])
high = np.array([[3.84000186, 7.80000186], [2.00000186, 1.859664917e-06]])
got = got[0]
print('got', got, 'allowed from', low, 'to', high, sep='\n')
assert got.shape == low.shape
assert ((low <= got) & (got <= high) | np.isnan(low)).all()
