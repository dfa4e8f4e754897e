"""onnx-exporter: The legacy exporter raises on the packed weights of FX's functional layers.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.quantization as tq, torch.nn.functional as F, torch.nn as nn
from torch.ao.quantization import quantize_fx
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t5_weight = nn.Parameter(torch.tensor([[0.4718358]]))
    def forward(self, t4):
        return F.linear(t4, self.linear_t5_weight, None)
example = (torch.tensor([[-1.78], [-0.92]]),)
model = Model().eval().requires_grad_(False)
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
model = quantize_fx.prepare_fx(model, tq.get_default_qconfig_mapping('x86').set_global(qconfig), example).eval()
model(*example)
model = quantize_fx.convert_fx(model)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
