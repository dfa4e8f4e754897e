"""litert-torch: A pool that pads one axis may be padded on the other too.
Seen on torch 2.13.0+cpu, litert-torch 0.10.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import litert_torch, torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
from litert_torch.quantize import pt2e_quantizer
from contextlib import redirect_stdout
from litert_torch.quantize.quant_config import QuantConfig
qd = torch.ops.quantized_decomposed
from torch.utils._pytree import tree_leaves
arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy() for x in tree_leaves(tree)]
class Model(nn.Module):
    def forward(self, t0):
        return F.max_pool2d(t0, kernel_size=(4, 4), stride=(3, 2), padding=(0, 1))
example = (torch.tensor([[[[1.08, -1.84, -3.68, -3.88, 2.52, 3.32, 0.84, 1.84], [0.36, 3.48, 2.52, -3.96, 2.84, -3.72, 1.84, -2.6], [2.92, 0.32, -1.6, -0.6, -3.76, -3.0, 1.36, 1.16], [0.92, -0.92, 3.96, 3.84, 1.48, 1.2, 1.52, -0.88], [-2.92, 1.76, 0.2, -1.52, -0.12, 3.12, 3.48, -1.12], [0.56, -1.44, 0.76, -1.28, -0.88, 3.12, -2.2, 1.0]], [[-3.32, 2.68, 2.28, -2.08, 3.0, -3.52, -1.32, -2.8], [-0.4, 2.36, -2.16, -3.6, -0.76, -2.4, -3.28, 0.64], [-1.6, 1.36, -2.4, 3.52, -1.08, -3.16, 1.04, 3.4], [-0.48, 3.64, 0.0, -0.6, 0.96, 3.96, 3.6, -0.32], [2.08, -0.04, 0.24, 2.28, -0.68, 1.88, 1.68, 3.44], [-3.08, 1.84, 3.4, 3.76, -3.88, 2.92, 3.84, 3.64]]]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
def with_few_bins(config):
    from dataclasses import replace
    from torchao.quantization.pt2e import HistogramObserver
    if config.input_activation.is_dynamic:
        return config
    spec = replace(config.input_activation, observer_or_fake_quant_ctr=HistogramObserver.with_args(eps=2 ** (-12), bins=64))
    return replace(config, input_activation=spec, output_activation=spec)
def interpreter(content, kernels):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType
    resolver = {'reference': OpResolverType.BUILTIN_REF, 'optimized': OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, 'xnnpack': OpResolverType.BUILTIN}[kernels]
    litert = Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    litert.allocate_tensors()
    return litert
def signature_of(litert):
    import torch
    runner = litert.get_signature_runner()
    inputs, outputs = (runner.get_input_details(), runner.get_output_details())
    def through(op, x, end):
        if not end['quantization'][0]:
            return x
        codes = torch.iinfo((dtype := getattr(torch, end['dtype'].__name__)))
        return op(torch.tensor(x), *end['quantization'], codes.min, codes.max, dtype).numpy()
    def run(*xs):
        qd, given = (torch.ops.quantized_decomposed, {f'args_{at}': x for at, x in enumerate(xs)})
        ys = runner(**{k: through(qd.quantize_per_tensor, given[k], x).astype(x['dtype']) for k, x in inputs.items()})
        names = (f'output_{at}' for at in range(len(ys)))
        return [through(qd.dequantize_per_tensor, ys[k], outputs[k]) for k in names]
    return run
arguments, adapted = ((model, example), lambda run: run)
config = pt2e_quantizer.get_symmetric_quantization_config(is_per_channel=True)
quantizer = pt2e_quantizer.PT2EQuantizer().set_global(with_few_bins(config))
with redirect_stdout(None):
    file = litert_torch.convert(*arguments, quant_config=QuantConfig(pt2e_quantizer=quantizer))
litert = interpreter(file.model_content(), 'xnnpack')
run = adapted(signature_of(litert))
got, right = run(*(x.numpy() for x in example)), arrays(model(*example))
assert isinstance(got, (list, tuple))
assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in right], (got, right)
