"""executorch-lowering: A clone of a channels-last tensor with axes of length 1 fails to lower.
Seen on torch 2.13.0+cpu, executorch 1.4.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
class BlockT6(nn.Module):
    def __init__(self):
        super().__init__()
        self.hardtanh_t6 = nn.Hardtanh(min_val=-0.092, max_val=0.394, inplace=True)
    def forward(self, t5):
        return self.hardtanh_t6(t5.clone())
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block_t6 = BlockT6()
    def forward(self, t5):
        return (t5, self.block_t6(t5))
example = (torch.tensor([[[[0.0], [0.0], [0.0], [0.0], [0.0]]], [[[0.0], [0.1138824], [0.0], [0.1803138], [0.494]]], [[[0.0], [0.0], [0.1328628], [0.4650198], [0.0]]]]).clone(memory_format=torch.channels_last),)
torch.backends.quantized.engine = 'fbgemm'
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
__import__('executorch.kernels.quantized')
edge = to_edge_transform_and_lower(torch.export.export(model, example), partitioner=[XnnpackPartitioner(per_op_mode=False)])
