"""litert-torch: A split into one piece fails to convert.
Seen on torch 2.13.0+cpu, litert-torch 0.10.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import litert_torch, torch, torch.nn as nn
from litert_torch.quantize import pt2e_quantizer
from contextlib import redirect_stdout
from litert_torch.quantize.quant_config import QuantConfig
class Model(nn.Module):
    def forward(self, t0):
        t1, = torch.split(t0, 1, 0)
        return t1
example = (torch.tensor([[1.1, -1.84, -3.67]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
def with_few_bins(config):
    from dataclasses import replace
    from torchao.quantization.pt2e import HistogramObserver
    if config.input_activation.is_dynamic:
        return config
    spec = replace(config.input_activation, observer_or_fake_quant_ctr=HistogramObserver.with_args(eps=2 ** (-12), bins=64))
    return replace(config, input_activation=spec, output_activation=spec)
arguments, adapted = ((model, example), lambda run: run)
config = pt2e_quantizer.get_symmetric_quantization_config(is_per_channel=True)
quantizer = pt2e_quantizer.PT2EQuantizer().set_global(with_few_bins(config))
with redirect_stdout(None):
    file = litert_torch.convert(*arguments, quant_config=QuantConfig(pt2e_quantizer=quantizer))
