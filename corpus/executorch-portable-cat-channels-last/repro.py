"""executorch-runtime: The portable cat along the channels gives wrong values for channels-last inputs.
Seen on torch 2.13.0+cpu, executorch 1.4.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
from torch.utils._pytree import tree_leaves
arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy() for x in tree_leaves(tree)]
class Model(nn.Module):
    def forward(self, t1):
        return torch.cat([t1, t1], dim=1)
example = (torch.tensor([[[[0.009, 0.0]], [[0.009, 0.162]]], [[[0.0, 0.0]], [[0.18, 0.054]]]]).clone(memory_format=torch.channels_last),)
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
content = to_edge_transform_and_lower(program).to_executorch().buffer
method = (loaded := Runtime.get().load_program(content)).load_method('forward')
run = on_arrays(program, lambda xs, _=(content, loaded): method.execute(xs))
got = torch.tensor(run(*arrays(example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=0)
