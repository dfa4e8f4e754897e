"""pytorch-serializer: A 4-bit quantized embedding that TorchScript has saved does not load.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import io, os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn as nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding_t7 = nn.Embedding(4, 12)
    def forward(self, t6):
        return self.embedding_t7(t6)
example = (torch.tensor([[3.0, 2.0]]).long(),)
model = Model().eval().requires_grad_(False)
model.embedding_t7.weight.data = torch.tensor([[4.908462, 4.908462, 4.908462, 4.908462, -0.755148, 4.908462, -0.755148, -0.755148, 4.908462, -0.755148, -0.755148, -0.755148], [-0.513855, 1.02771, -0.513855, 1.02771, 1.02771, 1.02771, -0.513855, 1.02771, 1.02771, -0.513855, -0.513855, 1.02771], [2.80568, 2.80568, 2.80568, 2.80568, 2.80568, 2.80568, -1.40284, -1.40284, 2.80568, 2.80568, 2.80568, -1.40284], [-1.15843, 0.579215, -1.15843, -1.15843, -1.15843, 0.579215, 0.579215, -1.15843, -1.15843, 0.579215, -1.15843, -1.15843]])
qconfig = tq.QConfig(tq.default_dynamic_quant_observer, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
model = tq.quantize_dynamic(model, {nn.Linear: qconfig, 'embedding_t7': tq.float_qparams_weight_only_qconfig_4bit})
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
file = io.BytesIO()
torch.jit.save(torch.jit.trace(model, example, strict=False, check_trace=False), file)
model = torch.jit.load(io.BytesIO(file.getvalue()))
(plain := torch.jit.optimized_execution(False)).__enter__()
model(*example)
