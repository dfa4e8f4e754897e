"""tvm-frontend: select with a negative index reads out of bounds.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import tvm, torch, torch.nn as nn
from tvm.relax.frontend.torch import from_exported_program
from tvm import relax
class Model(nn.Module):
    def forward(self, t0):
        return torch.select(t0, dim=1, index=-4)
example = (torch.tensor([[0.301, 0.511, 0.266, 0.364], [0.182, 0.84, 0.063, 0.007]]),)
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
torch.testing.assert_close(got, right, rtol=0, atol=0)
