"""onnx-exporter: The legacy exporter casts a sequence for recompute_scale_factor in a scripted model.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import onnx, torch, torch.ao.quantization as tq, torch.nn.functional as F, torch.nn as nn
class BlockT6(nn.Module):
    def forward(self, t3):
        return F.interpolate(t3, scale_factor=(1.85,), recompute_scale_factor=True)
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1d_t1_weight = nn.Parameter(torch.tensor([[[0.44267482]]]))
        self.block_t6 = BlockT6()
    def forward(self, t0, t3):
        return (F.conv1d(t0, self.conv1d_t1_weight, None), self.block_t6(t3))
example = (torch.tensor([[[6.94, 6.94]]]), torch.tensor([[[-66.4, -66.4]]]),)
model = Model().eval().requires_grad_(False)
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
def calibrate(model, calibration):
    for args in calibration:
        model(*args)
model = tq.quantize_jit(torch.jit.script(model), {'': qconfig, 'block_t6': None}, calibrate, [[example]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0', 'input1'], dynamo=False)
onnx.checker.check_model(path, full_check=True)
