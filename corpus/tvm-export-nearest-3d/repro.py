"""tvm-frontend: 3-D nearest interpolation to size 1 fails to import.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn
from tvm.relax.frontend.torch import from_exported_program
class Model(nn.Module):
    def forward(self, t2):
        return F.interpolate(t2, size=(1, 1, 1))
example = (torch.tensor([[[[[0.56]]], [[[1.8]]], [[[0.04]]], [[[0.0]]]], [[[[1.44]]], [[[0.08]]], [[[2.04]]], [[[2.4]]]]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
module = from_exported_program(torch.export.export(model, example))
