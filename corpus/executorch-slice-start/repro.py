"""executorch-lowering: A slice that starts before the tensor fails to lower to XNNPACK.
Seen on torch 2.13.0+cpu, executorch 1.4.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
class Model(nn.Module):
    def forward(self, t0):
        t1 = t0[:, -4:-1:1]
        return t1
example = (torch.tensor([[1.08, -1.84, -3.68], [-3.88, 2.52, 3.32]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
__import__('executorch.kernels.quantized')
edge = to_edge_transform_and_lower(torch.export.export(model, example), partitioner=[XnnpackPartitioner(per_op_mode=False)])
