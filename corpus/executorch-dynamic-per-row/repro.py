"""executorch-xnnpack: XNNPACK gives each row a dynamic scale of its own, where the model has one for the tensor.
Seen on torch 2.13.0+cpu, executorch 1.4.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
from torchao.quantization.pt2e import quantize_pt2e
from torch.utils._pytree import tree_leaves
arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy() for x in tree_leaves(tree)]
def with_few_bins(config):
    from dataclasses import replace
    from torchao.quantization.pt2e import HistogramObserver
    if config.input_activation.is_dynamic:
        return config
    observer = HistogramObserver.with_args(eps=2 ** (-12), bins=64)
    spec = replace(config.input_activation, observer_or_fake_quant_ctr=observer)
    return replace(config, input_activation=spec, output_activation=spec)
config = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True, is_dynamic=True)
its_quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(with_few_bins(config))
make_quantizer = lambda: its_quantizer
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t1_weight = nn.Parameter(torch.tensor([[0.0, 0.0, 0.06, 0.1], [-0.1, -0.08, 0.08, 0.1]]))
    def forward(self, t0):
        return F.linear(t0, self.linear_t1_weight, bias=None)
example = (torch.tensor([[1.1, -1.84, -3.67, -3.87], [2.51, 3.3, 0.85, 1.84], [0.35, 3.48, 2.53, -3.98]]),)
model = quantize_pt2e.prepare_pt2e(torch.export.export(Model().eval().requires_grad_(False), example).module(), make_quantizer())
model(*example)
model = quantize_pt2e.convert_pt2e(model)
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
torch.testing.assert_close(got, right, rtol=0, atol=2.36e-06)
