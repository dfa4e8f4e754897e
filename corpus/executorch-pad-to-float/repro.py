"""executorch-xnnpack: XNNPACK cannot load a constant pad from a quantized tensor to a float one.
Seen on torch 2.13.0+cpu, executorch 1.4.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.04, 0, -128, 127, torch.int8)
        return F.pad(qd.dequantize_per_tensor(t0, 0.04, 0, -128, 127, torch.int8), pad=(1, 1))
example = (torch.tensor([[1.1, -1.84, -3.67], [-3.87, 2.51, 3.3]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
__import__('executorch.kernels.quantized')
program = torch.export.export(model, example)
content = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner(per_op_mode=False)]).to_executorch().buffer
method = (loaded := Runtime.get().load_program(content)).load_method('forward')
