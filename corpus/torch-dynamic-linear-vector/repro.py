"""pytorch-kernel: Dynamic linear raises on a 1-D input, which the float layer takes.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn as nn
class BlockT5(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t5 = nn.Linear(2, 1, False)
    def forward(self, t4):
        return self.linear_t5(t4)
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block_t5 = BlockT5()
    def forward(self, t4):
        return self.block_t5(t4)
example = (torch.tensor([0.0, 0.0]),)
model = Model().eval().requires_grad_(False)
model.block_t5.linear_t5.weight.data = torch.tensor([[-1.5887232, -1.5887232]])
qconfig = tq.QConfig(tq.default_dynamic_quant_observer, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
model = tq.quantize_dynamic(model, {nn.Linear: qconfig, 'block_t5': None})
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
result = model(*example)
