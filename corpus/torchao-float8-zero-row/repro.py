"""pytorch-quantizer: A row of zeros becomes NaN in a float8 weight with a scale for each row.
Seen on torch 2.13.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch
import torchao.quantization as ao
from torch import nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding_t1 = nn.Embedding(5, 2)
    def forward(self, t0):
        t1 = self.embedding_t1(t0)
        return t1
def quantize(model, calibration):
    ao.quantize_(model, ao.Float8WeightOnlyConfig(torch.float8_e4m3fn, set_inductor_config=False, granularity=ao.PerRow()), lambda _, name: name == 'embedding_t1')
    assert not any(x.dequantize().isnan().any() for x in model.parameters()), 'a quantized weight is NaN'
    return model
inputs = [(torch.tensor([[4.0]]).long(),)]
model = Model().eval()
model.embedding_t1.weight.data = torch.tensor([[-0.13752335, -1.1001868], [4.0025272e-05, 1.6394352], [-0.02488248, -1.9463629], [1.3023418, -1.0852848], [0.0, 0.0]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, inputs)
