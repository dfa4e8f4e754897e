"""executorch-xnnpack: A quantized transposed convolution without a batch axis gives wrong values under XNNPACK.
Seen on torch 2.13.0+cpu, executorch 1.4.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
qd = torch.ops.quantized_decomposed
from torch.utils._pytree import tree_leaves
arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy() for x in tree_leaves(tree)]
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('conv_transpose2d_t1_weight', torch.ones((2, 2, 1, 2), dtype=torch.int8))
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.04, 0, -128, 127, torch.int8)
        t1 = F.conv_transpose2d(qd.dequantize_per_tensor(t0, 0.04, 0, -128, 127, torch.int8), qd.dequantize_per_tensor(self.conv_transpose2d_t1_weight, 0.01, 0, -128, 127, torch.int8), None)
        return qd.dequantize_per_tensor(qd.quantize_per_tensor(t1, 0.1, 0, -128, 127, torch.int8), 0.1, 0, -128, 127, torch.int8)
example = (torch.tensor([[[1.1, -1.84], [-3.67, -3.87]], [[2.51, 3.3], [0.85, 1.84]]]),)
model = Model().eval()
model.conv_transpose2d_t1_weight = qd.quantize_per_tensor(torch.tensor([[[[0.02, 0.9]], [[-0.71, 0.9]]], [[[-0.38, -0.15]], [[0.66, -0.18]]]]), 0.01, 0, -128, 127, torch.int8)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
def on_arrays(program, run):
    import ml_dtypes
    import torch
    from torch.utils._pytree import tree_leaves
    def tensor(x, like):
        empty = torch.empty_permuted(x.shape, like.dim_order(), dtype=like.dtype)
        return empty.copy_(torch.tensor(x.astype('float64') if like.is_floating_point() else x))
    def array(y):
        return (y.double() if y.is_floating_point() else y).numpy().astype(str(y.dtype)[6:])
    def run_on_arrays(*xs):
        given, examples = (iter(xs), tree_leaves(program.example_inputs))
        ys = run([tensor(next(given), x) if torch.is_tensor(x) else x for x in examples])
        return [array(y.detach()) for y in tree_leaves(ys) if torch.is_tensor(y)]
    return run_on_arrays
__import__('executorch.kernels.quantized')
program = torch.export.export(model, example)
content = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner(per_op_mode=False)]).to_executorch().buffer
method = (loaded := Runtime.get().load_program(content)).load_method('forward')
run = on_arrays(program, lambda xs, _=(content, loaded): method.execute(xs))
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=0.101)
