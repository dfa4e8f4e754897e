"""tvm-frontend: add_scalar with alpha (decomposed): wrong values. The result is as if alpha were left at its default.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import tvm, torch, torch.nn as nn
from tvm.relax.frontend.torch import from_exported_program
from tvm import relax
class Model(nn.Module):
    def forward(self, t0):
        return torch.add(t0, 1.0, alpha=2)
example = (torch.tensor([[0.2, 0.28], [0.8, 0.36]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
def flat(value):
    return [value.numpy()] if hasattr(value, 'numpy') else [y for x in value for y in flat(x)]
module = from_exported_program(torch.export.export(model, example))
device = tvm.cpu()
main = relax.VirtualMachine(tvm.compile(module, tvm.target.Target('llvm')), device)['main']
def run(*xs):
    return flat(main(*[tvm.runtime.tensor(x, device) for x in xs]))
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=7.34e-07)
