"""tvm-frontend: Bicubic interpolation to size 1 loses an axis.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import tvm, torch, torch.nn.functional as F, torch.nn as nn
from tvm.relax.frontend.torch import from_exported_program
from tvm import relax
from torch.utils._pytree import tree_leaves
arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy() for x in tree_leaves(tree)]
class Model(nn.Module):
    def forward(self, t4):
        return F.interpolate(t4, size=1, mode='bicubic')
example = (torch.tensor([[[[0.44, 0.28]], [[0.36, 0.32]]], [[[0.4, 0.36]], [[0.28, 0.2]]]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
def flat(value):
    return [value.numpy()] if hasattr(value, 'numpy') else [y for x in value for y in flat(x)]
module = from_exported_program(torch.export.export(model, example))
device = tvm.cpu()
main = relax.VirtualMachine(tvm.compile(module, tvm.target.Target('llvm')), device)['main']
def run(*xs):
    return flat(main(*[tvm.runtime.tensor(x, device) for x in xs]))
got, right = run(*(x.numpy() for x in example)), arrays(model(*example))
assert isinstance(got, (list, tuple))
assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in right], (got, right)
