"""pytorch-serializer: A reference model with a transposed conv module cannot be scripted.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import io, os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn as nn
from torch.ao.quantization import quantize_fx
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv_transpose2d_t1 = nn.ConvTranspose2d(2, 2, (2, 2), bias=False)
    def forward(self, t0):
        return self.conv_transpose2d_t1(t0)
example = (torch.tensor([[[[1.1, 3.46]], [[2.94, 6.55]]], [[[4.2, -2.06]], [[5.67, -0.883]]]]),)
model = Model().eval().requires_grad_(False)
model.conv_transpose2d_t1.weight.data = torch.tensor([[[[0.43891424, -0.2926095], [-0.10533942, 0.20482665]], [[0.0, 0.0], [0.0, 0.0]]], [[[0.0, 0.0], [0.0, 0.0]], [[-0.36868796, -0.08193066], [0.21067885, 0.16386132]]]])
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
model = quantize_fx.prepare_fx(model, tq.get_default_qconfig_mapping('x86').set_global(qconfig), example).eval()
(plain := torch.jit.optimized_execution(False)).__enter__()
model(*example)
model = quantize_fx.convert_to_reference_fx(model)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
file = io.BytesIO()
torch.jit.save(torch.jit.script(model), file)
model = torch.jit.load(io.BytesIO(file.getvalue()))
model(*example)
