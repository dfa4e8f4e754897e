"""onnx-exporter: The legacy exporter fails an internal assertion on norms under quantize_jit.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn.functional as F, torch.nn as nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer_norm_t3_weight = nn.Parameter(torch.tensor([0.832, 0.896]))
        self.layer_norm_t3_bias = nn.Parameter(torch.tensor([-0.457, 0.478]))
    def forward(self, t2):
        return F.layer_norm(t2, (2,), self.layer_norm_t3_weight, self.layer_norm_t3_bias, 1e-05)
example = (torch.tensor([[8.0, 10.1], [7.0, 10.6]]),)
model = Model().eval().requires_grad_(False)
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
def calibrate(model, calibration):
    for args in calibration:
        model(*args)
model = tq.quantize_jit(torch.jit.script(model), {'': qconfig}, calibrate, [[example]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
