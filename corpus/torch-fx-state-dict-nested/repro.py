"""pytorch-serializer: The state_dict of an FX model does not load if a submodule calls a functional layer.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import io, os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn.functional as F, torch.nn as nn
from torch.ao.quantization import quantize_fx
class BlockT1(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv_transpose2d_t1_weight = nn.Parameter(torch.ones((2, 2, 2, 2)))
    def forward(self, t0):
        return F.conv_transpose2d(t0, self.conv_transpose2d_t1_weight, None, (1, 1), (0, 0), (0, 0), 1, (1, 1))
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block_t1 = BlockT1()
    def forward(self, t0):
        return self.block_t1(t0)
def quantize(model, calibration):
    qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    model = quantize_fx.prepare_fx(model, tq.get_default_qconfig_mapping('x86').set_global(qconfig), example).eval()
    for args in calibration:
        model(*args)
    return quantize_fx.convert_fx(model)
example = (torch.tensor([[[[1.83, 0.825]], [[3.09, 2.83]]], [[[3.19, 1.55]], [[3.15, 0.825]]]]),)
model = Model().eval().requires_grad_(False)
model.block_t1.conv_transpose2d_t1_weight.data = torch.tensor([[[[-0.2071076, 0.027251], [-0.3488128, -0.327012]], [[0.0, 0.0], [0.0, 0.0]]], [[[0.0, 0.0], [0.0, 0.0]], [[0.5232192, 0.408765], [0.163506, 0.3651634]]]])
model = quantize(model, [example])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
file = io.BytesIO()
torch.save(model.state_dict(), file)
model = quantize(Model().eval().requires_grad_(False), [])
model.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=False))
model(*example)
