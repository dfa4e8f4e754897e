"""tvm-frontend: Transposed conv fails when output_padding is below the dilation but not the stride.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
from tvm.relax.frontend.torch import from_exported_program
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('conv_transpose2d_t1_weight', torch.ones((2, 2, 1, 2), dtype=torch.int8))
    def forward(self, t0):
        t1 = F.conv_transpose2d(t0, qd.dequantize_per_tensor(self.conv_transpose2d_t1_weight, 0.009, 0, -128, 127, torch.int8), None, output_padding=(1, 0), dilation=(2, 1))
        return t1
example = (torch.tensor([[[[2.64, 2.4], [2.64, 7.12]], [[1.52, 3.84], [0.56, 3.84]]]]),)
model = Model().eval()
model.conv_transpose2d_t1_weight = qd.quantize_per_tensor(torch.tensor([[[[-0.27, 0.225]], [[0.306, -0.522]]], [[[-0.207, -0.54]], [[0.441, 0.36]]]]), 0.009, 0, -128, 127, torch.int8)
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
