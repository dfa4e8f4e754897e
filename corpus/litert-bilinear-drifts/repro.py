"""litert-kernels: Quantized bilinear resizing samples further from the right place with each pixel.
Seen on torch 2.13.0+cpu, ai-edge-litert 2.3.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import litert_torch, torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
from litert_torch.quantize import pt2e_quantizer
from contextlib import redirect_stdout
from litert_torch.quantize.quant_config import QuantConfig
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.04, 0, -128, 127, torch.int8)
        t1 = F.interpolate(qd.dequantize_per_tensor(t0, 0.04, 0, -128, 127, torch.int8), size=(1, 200), mode='bilinear', align_corners=True)
        return qd.dequantize_per_tensor(qd.quantize_per_tensor(t1, 0.04, 0, -128, 127, torch.int8), 0.04, 0, -128, 127, torch.int8)
example = (torch.tensor([[[[1.12, -1.84, -3.68]]]]),)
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
litert = interpreter(file.model_content(), 'reference')
run = adapted(signature_of(litert))
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=0.0404)
