"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
import subprocess
if sys.argv[-1] != '--child':
    status = subprocess.run([sys.executable, *sys.argv, '--child'], timeout=90).returncode
    sys.exit(status if status in (0, 2) else 1)
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
from torch import nn
from torch.utils._pytree import tree_leaves
import tvm
from tvm import relax
import qrelax
torch.set_grad_enabled(False)


class Model(nn.Module):
    def forward(self, t4):
        t5 = t4
        t5 = torch.quantize_per_tensor(t5, 100000.0, 0, torch.quint8)
        return t5.dequantize()


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t4 = torch.tensor([[[1.23e+07, 8.24e+06], [-1.24e+07, 7.02e+06]]])
inputs = [(x4.clone(),) for x4 in t4]
torch.backends.quantized.engine = 'x86'
model = Model().eval()

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
module = qrelax.from_pytorch(model, inputs[0])
module = tvm.ir.load_json(tvm.ir.save_json(module))
target = tvm.target.Target('llvm')
executable = tvm.compile(module, target)
main = relax.VirtualMachine(executable, tvm.cpu())['main']
flat = lambda y: [y.numpy()] if hasattr(y, 'numpy') else [z for x in y for z in flat(x)]
run = lambda *xs: flat(main(*[tvm.runtime.tensor(x, tvm.cpu()) for x in xs]))
got = [run(*arrays(args)) for args in inputs][0]
