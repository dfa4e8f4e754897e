"""executorch-xnnpack: XNNPACK cannot load a layer whose result's scale is under 1/256 of its accumulator's.
Seen on torch 2.13.0+cpu, executorch 1.4.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('linear_t1_weight', torch.ones((2, 4), dtype=torch.int8))
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.04, 0, -128, 127, torch.int8)
        t1 = F.linear(qd.dequantize_per_tensor(t0, 0.04, 0, -128, 127, torch.int8), qd.dequantize_per_tensor(self.linear_t1_weight, 0.02, 0, -128, 127, torch.int8), bias=None)
        return qd.dequantize_per_tensor(qd.quantize_per_tensor(t1, 3e-06, 0, -128, 127, torch.int8), 3e-06, 0, -128, 127, torch.int8)
example = (torch.tensor([[1.12, -1.84, -3.68, -3.88]]),)
model = Model().eval()
model.linear_t1_weight = qd.quantize_per_tensor(torch.tensor([[0.0, 0.0, 0.06, 0.1], [-0.1, -0.08, 0.08, 0.1]]), 0.02, 0, -128, 127, torch.int8)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
__import__('executorch.kernels.quantized')
program = torch.export.export(model, example)
content = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner(per_op_mode=False)]).to_executorch().buffer
method = (loaded := Runtime.get().load_program(content)).load_method('forward')
