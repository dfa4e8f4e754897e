"""tvm-frontend: relax.quantize refuses a tensor of rank 0.
Seen on torch 2.13.0+cpu, apache-tvm 0.26.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn, torch.ao.quantization.fx._decomposed
from tvm.relax.frontend.torch import from_exported_program
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def forward(self, t2):
        return qd.dequantize_per_tensor(qd.quantize_per_tensor(t2, 0.2, 0, 0, 255, torch.uint8), 0.2, 0, 0, 255, torch.uint8)
example = (torch.tensor(0.125),)
model = Model().eval()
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
