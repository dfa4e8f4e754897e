"""litert-kernels: A float bmm of a permuted tensor with itself gives wrong values under XNNPACK.
Seen on torch 2.13.0+cpu, litert-torch 0.10.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import litert_torch, torch, torch.nn as nn, torch.ao.quantization.fx._decomposed
from litert_torch.quantize import pt2e_quantizer
from contextlib import redirect_stdout
from litert_torch.quantize.quant_config import QuantConfig
qd = torch.ops.quantized_decomposed
from torch.utils._pytree import tree_leaves
arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy() for x in tree_leaves(tree)]
class Model(nn.Module):
    def forward(self, t0, t1):
        t1 = qd.quantize_per_tensor(t1, 0.04, 0, -128, 127, torch.int8)
        t2 = torch.permute(t0, dims=(1, 2, 0))
        return (torch.bmm(t2, t2), qd.dequantize_per_tensor(t1, 0.04, 0, -128, 127, torch.int8))
example = (torch.tensor([[[1.1, -1.84], [-3.67, -3.87]], [[2.51, 3.3], [0.85, 1.84]]]), torch.tensor([-2.92, 1.77]),)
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
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = torch.tensor(arrays(model(*example))[0])
torch.testing.assert_close(got, right, rtol=0, atol=1.2e-05)
