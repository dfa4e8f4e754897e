"""pytorch-kernel: A quantized embedding takes only ids of rank 1 or 2.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn as nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding_t7 = nn.Embedding(9, 1)
    def forward(self, t6):
        return self.embedding_t7(t6)
example = (torch.tensor([[[8.0, 8.0]]]).long(),)
model = Model().eval().requires_grad_(False)
model.embedding_t7.weight.data = torch.tensor([[0.0], [0.0], [-1.175291], [-0.0], [0.0], [0.0], [-1.5336618], [-0.8907974], [0.0]])
qconfig = tq.QConfig(tq.default_dynamic_quant_observer, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
model = tq.quantize_dynamic(model, {nn.Linear: qconfig, 'embedding_t7': tq.float_qparams_weight_only_qconfig})
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
result = model(*example)
