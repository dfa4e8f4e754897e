"""onnx-exporter: The legacy exporter raises on an FX model with dynamic axes.
Seen on torch 2.13.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import itertools
import tempfile
import torch
import torch.ao.quantization as tq
from torch import nn
from torch.ao.quantization import quantize_fx
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t1 = nn.Linear(2, 1, False)
    def forward(self, t0):
        t1 = self.linear_t1(t0)
        return t1
def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    mapping = tq.get_default_qconfig_mapping('x86').set_global(qconfig)
    model = quantize_fx.prepare_fx(model, mapping, inputs[0]).eval()
    for args in calibration:
        model(*args)
    return quantize_fx.convert_fx(model)
t0 = torch.tensor([[[0.27, -0.46], [-0.92, -0.97], [0.63, 0.83]]])
inputs = [(x0[:n].clone(),) for x0, n in zip(t0, itertools.cycle([2, 1, 3]))]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.linear_t1.weight.data = torch.tensor([[0.5, 0.25]])
model.requires_grad_(False)
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, inputs[0], tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamic_axes={'input0': {0: 'batch'}}, dynamo=False)
