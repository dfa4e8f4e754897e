"""tvm-frontend: The result of an unbatched pool has no type, and the next op fails to import.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn
from tvm.relax.frontend.torch import from_exported_program
class Model(nn.Module):
    def forward(self, t0):
        return F.adaptive_avg_pool1d(t0, output_size=2)
example = (torch.tensor([[3.0, 3.1], [2.4, 5.2]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
module = from_exported_program(torch.export.export(model, example))
