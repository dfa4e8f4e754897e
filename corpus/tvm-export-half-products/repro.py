"""tvm-frontend: from_exported_program gives a product in half precision a float32 result.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
from tvm.relax.frontend.torch import from_exported_program
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('linear_t1_weight', torch.ones((2, 1), dtype=torch.int8))
        self.linear_t1_bias = nn.Parameter(torch.tensor([0.00013, -7.81e-05]).to(torch.float16))
    def forward(self, t0):
        t0 = t0.to(torch.float16)
        t1 = F.linear(t0, qd.dequantize_per_tensor(self.linear_t1_weight, 0.02, 0, -128, 127, torch.int8).to(torch.float16), bias=self.linear_t1_bias)
        return t1.float()
example = (torch.tensor([[0.00043], [0.000714]]),)
model = Model().eval().requires_grad_(False)
model.linear_t1_weight = qd.quantize_per_tensor(torch.tensor([[-0.02], [-0.36]]), 0.02, 0, -128, 127, torch.int8)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
def convert_qdq(node, importer):
    from tvm import relax
    x, scale, zero_point, *axis, low, high, dtype = importer.retrieve_args(node)
    cast, dtype = (relax.op.astype if axis else relax.const, str(dtype).removeprefix('torch.'))
    grid = (cast(scale, 'float32'), cast(zero_point, 'int32'), *axis)
    if 'dequantize' in str(node.target):
        return importer.block_builder.emit(relax.op.dequantize(x, *grid))
    codes = relax.op.maximum(relax.op.quantize(x, *grid, out_dtype=dtype), relax.const(low, dtype))
    return importer.block_builder.emit(relax.op.minimum(codes, relax.const(high, dtype)))
program = torch.export.export(model, example)
kinds = [f'{de}quantize_per_{x}' for de in ('', 'de') for x in ('tensor', 'channel')]
module = from_exported_program(program, custom_convert_map={f'{kind}.default': convert_qdq for kind in kinds})
