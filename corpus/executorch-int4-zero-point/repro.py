"""executorch-xnnpack: XNNPACK ignores the zero points of int4 weights.
Seen on torch 2.13.0+cpu, executorch 1.4.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torchao.quantization as ao, torch.nn as nn
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
from torch.utils._pytree import tree_leaves
arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy() for x in tree_leaves(tree)]
class BlockT1(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t1 = nn.Linear(32, 1, False)
    def forward(self, t0):
        return self.linear_t1(t0)
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block_t1 = BlockT1()
    def forward(self, t0):
        return self.block_t1(t0)
example = (torch.tensor([[1.1, -1.84, -3.67, -3.87, 2.51, 3.3, 0.85, 1.84, 0.35, 3.48, 2.53, -3.98, 2.86, -3.73, 1.84, -2.59, 2.91, 0.33, -1.6, -0.62, -3.77, -3.01, 1.36, 1.18, 0.92, -0.93, 3.98, 3.85, 1.48, 1.2, 1.51, -0.89]]),)
model = Model().eval().requires_grad_(False)
model.block_t1.linear_t1.weight.data = torch.tensor([[-2.75, 1.0, -0.5, -1.5, -0.75, -0.25, -2.75, 1.0, -0.5, -1.5, -0.75, -0.25, -2.75, 1.0, -0.5, -1.5, -0.75, -0.25, -2.75, 1.0, -0.5, -1.5, -0.75, -0.25, -2.75, 1.0, -0.5, -1.5, -0.75, -0.25, -2.75, 1.0]])
ao.quantize_(model, ao.Int8DynamicActivationIntxWeightConfig(torch.int4, ao.PerGroup(32), ao.MappingType.ASYMMETRIC), lambda _, name: name == 'block_t1.linear_t1')
model = model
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
program = torch.export.export(model, example).run_decompositions({})
content = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner(per_op_mode=False)]).to_executorch().buffer
method = (loaded := Runtime.get().load_program(content)).load_method('forward')
run = on_arrays(program, lambda xs, _=(content, loaded): method.execute(xs))
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=1.19)
