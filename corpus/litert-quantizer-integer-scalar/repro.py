"""litert-quantizer: The quantizer raises on a product with a Python integer.
Seen on torch 2.13.0+cpu, litert-torch 0.10.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn
from litert_torch.quantize import pt2e_quantizer
from torchao.quantization.pt2e import quantize_pt2e
def with_few_bins(config):
    from dataclasses import replace
    from torchao.quantization.pt2e import HistogramObserver
    if config.input_activation.is_dynamic:
        return config
    observer = HistogramObserver.with_args(eps=2 ** (-12), bins=64)
    spec = replace(config.input_activation, observer_or_fake_quant_ctr=observer)
    return replace(config, input_activation=spec, output_activation=spec)
is_per_channel = True
config = pt2e_quantizer.get_symmetric_quantization_config(is_per_channel=is_per_channel)
its_quantizer = pt2e_quantizer.PT2EQuantizer().set_global(with_few_bins(config))
make_quantizer = lambda: its_quantizer
class BlockT5(nn.Module):
    def forward(self, t4):
        t5 = t4 * -3
        return t5
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block_t5 = BlockT5()
    def forward(self, t4):
        return [self.block_t5(t4)]
example = (torch.tensor([1.1, -1.8]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize_pt2e.prepare_pt2e(torch.export.export(model, example).module(), make_quantizer())
model(*example)
model = quantize_pt2e.convert_pt2e(model)
