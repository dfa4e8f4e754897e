"""pytorch-quantizer: convert_pt2e raises where two dynamically quantized layers read one tensor.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn, torchao.quantization.pt2e as pt2e
from torchao.quantization.pt2e import quantize_pt2e
from torchao.quantization.pt2e.quantizer import QuantizationConfig, QuantizationSpec
from torchao.testing.pt2e._xnnpack_quantizer import XNNPACKQuantizer
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t3 = nn.Linear(2, 2, False)
        self.linear_t4 = nn.Linear(2, 2, False)
    def forward(self, t2):
        return (self.linear_t4(t2), self.linear_t3(t2))
example = (torch.tensor([[-0.888, 0.756], [-0.219, -1.06]]),)
model = Model().eval().requires_grad_(False)
model.linear_t3.weight.data = torch.tensor([[0.5604452, 0.5604452], [0.5339817, 0.5339817]])
model.linear_t4.weight.data = torch.tensor([[0.25, 0.25], [0.75, 0.375]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
activation = QuantizationSpec(torch.int8, pt2e.PlaceholderObserver.with_args(eps=2 ** (-12)), -128, 127, torch.per_tensor_symmetric, is_dynamic=True)
config = QuantizationConfig(activation, None, QuantizationSpec(torch.int8, pt2e.MinMaxObserver, -64, 63, torch.per_tensor_symmetric), None)
model = quantize_pt2e.prepare_pt2e(torch.export.export(model, example).module(), XNNPACKQuantizer().set_global(config))
model(*example)
model = quantize_pt2e.convert_pt2e(model)
