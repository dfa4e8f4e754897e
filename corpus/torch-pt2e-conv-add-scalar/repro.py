"""pytorch-quantizer: X86InductorQuantizer fails an assertion on a conv followed by a scalar add.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn, torchao.quantization.pt2e as pt2e
from torchao.quantization.pt2e import quantize_pt2e
from torchao.quantization.pt2e.quantizer import QuantizationConfig, QuantizationSpec
from torchao.quantization.pt2e.quantizer.x86_inductor_quantizer import X86InductorQuantizer
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv2d_t1 = nn.Conv2d(1, 1, (1, 1), bias=False)
    def forward(self, t0):
        return torch.add(self.conv2d_t1(t0), 39.4)
example = (torch.tensor([[[[-8.08, -8.08]]]]),)
model = Model().eval().requires_grad_(False)
model.conv2d_t1.weight.data = torch.tensor([[[[0.24035592]]]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
activation = QuantizationSpec(torch.uint8, pt2e.MinMaxObserver, 0, 255, torch.per_tensor_affine)
weight = QuantizationSpec(torch.int8, pt2e.MinMaxObserver, -64, 63, torch.per_tensor_symmetric)
config = QuantizationConfig(activation, activation, weight, None)
model = quantize_pt2e.prepare_pt2e(torch.export.export(model, example).module(), X86InductorQuantizer().set_global(config))
model(*example)
model = quantize_pt2e.convert_pt2e(model)
