"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
import torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
from torch.utils._pytree import tree_leaves
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program
torch.set_grad_enabled(False)


class Model(nn.Module):
    def forward(self, t2):
        t2 = qd.quantize_per_tensor(t2, 0.04, 0, 0, 255, torch.uint8)
        t3 = F.interpolate(qd.dequantize_per_tensor(t2, 0.04, 0, 0, 255, torch.uint8), size=(1, 1, 1))
        t3 = qd.quantize_per_tensor(t3, 0.04, 0, 0, 255, torch.uint8)
        return qd.dequantize_per_tensor(t3, 0.04, 0, 0, 255, torch.uint8)


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t2 = torch.tensor([[[[[[0.56]]], [[[1.8]]], [[[0.04]]], [[[0.0]]]], [[[[1.44]]], [[[0.08]]], [[[2.04]]], [[[2.4]]]]]])
inputs = [(x2.clone(),) for x2 in t2]
torch.backends.quantized.engine = 'x86'
model = Model().eval()

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
def convert_qdq(node, importer):
    x, scale, zero_point, *axis, low, high, dtype = importer.retrieve_args(node)
    cast, dtype = relax.op.astype if axis else relax.const, str(dtype).removeprefix("torch.")
    grid = (cast(scale, "float32"), cast(zero_point, "int32"), *axis)
    if "dequantize" in str(node.target):
        return importer.block_builder.emit(relax.op.dequantize(x, *grid))
    codes = relax.op.maximum(relax.op.quantize(x, *grid, out_dtype=dtype), relax.const(low, dtype))
    return importer.block_builder.emit(relax.op.minimum(codes, relax.const(high, dtype)))

qdq = dict.fromkeys(['quantize_per_tensor.default', 'quantize_per_channel.default', 'dequantize_per_tensor.default', 'dequantize_per_channel.default'], convert_qdq)
module = from_exported_program(torch.export.export(model, inputs[0]), custom_convert_map=qdq)
target = tvm.target.Target('llvm')
executable = tvm.compile(module, target)
main = relax.VirtualMachine(executable, tvm.cpu())['main']
flat = lambda y: [y.numpy()] if hasattr(y, 'numpy') else [z for x in y for z in flat(x)]
run = lambda *xs: flat(main(*[tvm.runtime.tensor(x, tvm.cpu()) for x in xs]))
got = [run(*arrays(args)) for args in inputs][0]
