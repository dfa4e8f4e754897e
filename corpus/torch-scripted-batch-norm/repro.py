"""pytorch-serializer: A batch norm from eager convert does not run once it is scripted.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import io, os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn as nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.quant0 = tq.QuantStub()
        self.batch_norm_t2 = nn.BatchNorm2d(1, affine=True)
        self.dequant2 = tq.DeQuantStub()
    def forward(self, t0):
        return self.dequant2(self.batch_norm_t2(self.quant0(t0)))
example = (torch.tensor([[[[0.581]]]]),)
model = Model().eval().requires_grad_(False)
model.batch_norm_t2.running_mean.data = torch.tensor([1.14])
model.batch_norm_t2.running_var.data = torch.tensor([1.19])
model.batch_norm_t2.weight.data = torch.tensor([-0.715])
model.batch_norm_t2.bias.data = torch.tensor([0.514])
activation = tq.MinMaxObserver.with_args(reduce_range=False)
model.qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
model = tq.prepare(model)
(plain := torch.jit.optimized_execution(False)).__enter__()
model(*example)
model = tq.convert(model)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
file = io.BytesIO()
torch.jit.save(torch.jit.script(model), file)
model = torch.jit.load(io.BytesIO(file.getvalue()))
model(*example)
