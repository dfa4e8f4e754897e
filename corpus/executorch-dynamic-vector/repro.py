"""executorch-lowering: A dynamically quantized linear layer on a vector fails to lower to XNNPACK.
Seen on torch 2.13.0+cpu, executorch 1.4.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torchao.quantization as ao, torch.nn as nn
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t3 = nn.Linear(2, 2, False)
    def forward(self, t2):
        return self.linear_t3(t2)
example = (torch.tensor([0.00475, -0.00201]),)
model = Model().eval().requires_grad_(False)
model.linear_t3.weight.data = torch.tensor([[0.04564025, 0.00912805], [0.1081722, 0.0360574]])
ao.quantize_(model, ao.Int8DynamicActivationIntxWeightConfig(torch.int4, ao.PerAxis(0), ao.MappingType.SYMMETRIC), lambda _, name: name == 'linear_t3')
model = model
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
__import__('executorch.kernels.quantized')
program = torch.export.export(model, example).run_decompositions({})
edge = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner(per_op_mode=False)])
