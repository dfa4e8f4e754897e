"""litert-torch: A product of two transposed float tensors with a batch of one gives a file that does not load.
Seen on torch 2.13.0+cpu, litert-torch 0.10.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import litert_torch, torch, torch.nn as nn
from litert_torch.quantize import pt2e_quantizer
from contextlib import redirect_stdout
from litert_torch.quantize.quant_config import QuantConfig
class Model(nn.Module):
    def forward(self, t0, t1):
        return torch.bmm(torch.transpose(t0, dim0=1, dim1=2), torch.transpose(t1, dim0=1, dim1=2))
example = (torch.tensor([[[1.1, -1.84], [-3.67, -3.87], [2.51, 3.3]]]), torch.tensor([[[1.1, -1.8, -3.7], [-3.9, 2.5, 3.3], [0.9, 1.8, 0.3], [3.5, 2.5, -4.0]]]),)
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
arguments, adapted = ((model, example), lambda run: run)
config = pt2e_quantizer.get_symmetric_quantization_config(is_per_channel=True)
quantizer = pt2e_quantizer.PT2EQuantizer().set_global(with_few_bins(config))
with redirect_stdout(None):
    file = litert_torch.convert(*arguments, quant_config=QuantConfig(pt2e_quantizer=quantizer))
litert = interpreter(file.model_content(), 'reference')
