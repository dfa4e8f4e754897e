"""pytorch-quantizer: torchao's quantize_ raises on a linear layer with one input feature.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torchao.quantization as ao, torch.nn as nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t1 = nn.Linear(1, 2, False)
    def forward(self, t0):
        return self.linear_t1(t0)
example = (torch.tensor([[5.2], [-1.31]]),)
model = Model().eval().requires_grad_(False)
model.linear_t1.weight.data = torch.tensor([[0.2212364], [0.603372]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
ao.quantize_(model, ao.IntxWeightOnlyConfig(torch.int8, ao.PerAxis(0), ao.MappingType.ASYMMETRIC), lambda _, name: name == 'linear_t1')
model = model
