"""pytorch-serializer: torch.jit.trace refuses a model that holds one weight under two names.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import io, os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('linear_t3_weight', torch.ones((1, 1), dtype=torch.int8))
        self.register_buffer('linear_t5_weight', torch.ones((1, 1), dtype=torch.int8))
    def forward(self, t2, t4):
        t3 = F.linear(t2, qd.dequantize_per_tensor(self.linear_t3_weight, 0.01, 0, -128, 127, torch.int8), bias=None)
        t5 = F.linear(t4, qd.dequantize_per_tensor(self.linear_t5_weight, 0.01, 0, -128, 127, torch.int8), bias=None)
        return t3
example = (torch.tensor([[0.63], [0.297]]), torch.tensor([[1.31], [0.21]]),)
model = Model().eval()
model.linear_t3_weight = qd.quantize_per_tensor(torch.tensor([[0.17]]), 0.01, 0, -128, 127, torch.int8)
model.linear_t5_weight = qd.quantize_per_tensor(torch.tensor([[0.17]]), 0.01, 0, -128, 127, torch.int8)
model.linear_t5_weight = model.linear_t3_weight
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
file = io.BytesIO()
torch.jit.save(torch.jit.trace(model, example, strict=False, check_trace=False), file)
model = torch.jit.load(io.BytesIO(file.getvalue()))
(plain := torch.jit.optimized_execution(False)).__enter__()
model(*example)
