"""executorch-runtime: Attention with enable_gqa gives wrong values for a channels-last input.
Seen on torch 2.13.0+cpu, executorch 1.4.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
from torch.utils._pytree import tree_leaves
arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy() for x in tree_leaves(tree)]
class Model(nn.Module):
    def forward(self, t6, t7, t5):
        return F.scaled_dot_product_attention(t5, t6, t7, enable_gqa=True)
example = (torch.tensor([[[[4.1573157, 0.9837519]], [[0.9604545, 0.51546216]]]]), torch.tensor([[[[4.6037474, 0.18701132]], [[1.9831461, 1.33658]]]]).clone(memory_format=torch.channels_last), torch.tensor([[[[4.27792, 4.27792]], [[4.27792, 4.27792]], [[4.27792, 4.27792]], [[4.27792, 4.27792]]]]),)
model = Model().eval()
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
got = torch.tensor(run(*arrays(example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=2.77e-05)
