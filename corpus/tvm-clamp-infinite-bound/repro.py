"""tvm-compiler: 1-D linear interpolation fails to compile, on an integer clamp with an infinite bound.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import tvm, torch, torch.nn.functional as F, torch.nn as nn
from tvm.relax.frontend.torch import from_exported_program
from tvm import relax
class Model(nn.Module):
    def forward(self, t3):
        return F.interpolate(t3, scale_factor=(1.01,), mode='linear')
example = (torch.tensor([[[0.22], [1.06]]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, example)
main = relax.VirtualMachine(tvm.compile(from_exported_program(program), tvm.target.Target('llvm')), tvm.cpu())['main']
