"""tvm-frontend: With a dynamic batch, the frontend raises on a circular pad.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import itertools
import torch
import torch.nn.functional as F
from torch import nn
from tvm.relax.frontend.torch import from_exported_program
class Model(nn.Module):
    def forward(self, t1):
        t2 = F.pad(t1, pad=(1, 1, 1, 1), mode='circular')
        return t2
t1 = torch.tensor([[[[[1.0]]], [[[0.8]]], [[[0.6]]], [[[1.4]]], [[[1.0]]], [[[1.2]]], [[[1.4]]], [[[4.6]]], [[[0.2]]], [[[1.8]]]]])
inputs = [(x1[:n].clone(),) for x1, n in zip(t1, itertools.cycle([5, 1, 10]))]
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0], dynamic_shapes=({0: torch.export.Dim.AUTO(max=10)},))
module = from_exported_program(program)
