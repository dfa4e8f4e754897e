"""inductor: With freezing, a constant that is added to a convolution is folded into its bias without its alpha.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, pathlib, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torchao.quantization as ao, torch.nn as nn
from contextlib import contextmanager
from torch.utils._pytree import tree_leaves
arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy() for x in tree_leaves(tree)]
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.constant_t5 = nn.Parameter(torch.tensor([[[[0.7]], [[-0.4]]]]))
        self.conv2d_t1 = nn.Conv2d(2, 2, (1, 1), bias=True)
        self.linear_t2 = nn.Linear(3, 2, False)
    def forward(self, t0):
        return (self.conv2d_t1(t0).add(self.constant_t5, alpha=2), self.linear_t2(t0))
example = (torch.tensor([[[[1.1, -1.84, -3.67], [-3.87, 2.51, 3.3], [0.85, 1.84, 0.35]], [[3.48, 2.53, -3.98], [2.86, -3.73, 1.84], [-2.59, 2.91, 0.33]]]]),)
model = Model().eval().requires_grad_(False)
model.conv2d_t1.bias.data = torch.tensor([0.3, 0.5])
model.conv2d_t1.weight.data = torch.tensor([[[[0.02]], [[0.9]]], [[[-0.71]], [[0.9]]]])
model.linear_t2.weight.data = torch.tensor([[0.02, 0.9, -0.71], [0.9, -0.38, -0.15]])
ao.quantize_(model, ao.Int8WeightOnlyConfig(granularity=ao.PerTensor(), set_inductor_config=False), lambda _, name: name == 'linear_t2')
model = model
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
@contextmanager
def inductor_settings(folder, settings):
    import os
    from unittest.mock import patch
    import torch
    from torch._inductor import config
    __import__('torchao.quantization.pt2e.quantizer.x86_inductor_quantizer')
    with patch.dict(os.environ, {'TORCHINDUCTOR_CACHE_DIR': str(folder)} if folder else {}), config.patch(compile_threads=1, fx_graph_cache=False, **settings), torch.no_grad():
        yield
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
def with_structure(program, model):
    from torch.utils._pytree import tree_structure
    def run(xs):
        args, kwargs = tree_structure(program.example_inputs).unflatten(xs)
        return model(*args, **kwargs)
    return run
program, folder = (torch.export.export(model, example).run_decompositions({}), pathlib.Path(tempfile.mkdtemp()))
settings = {'freezing': True}
args, kwargs = program.example_inputs
torch.compiler.reset()
with inductor_settings(folder, settings):
    compiled = torch.compile(program.module().forward, fullgraph=True, dynamic=False)
    compiled(*args, **kwargs)
compiled = inductor_settings(folder, settings)(compiled)
run = on_arrays(program, with_structure(program, compiled))
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = torch.tensor(arrays(model(*example))[0])
torch.testing.assert_close(got, right, rtol=0, atol=5.65e-06)
