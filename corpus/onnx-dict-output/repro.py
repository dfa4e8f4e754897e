"""onnx-exporter: The legacy exporter raises on a quantized model that returns a dict.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.nn.quantized as nnq, torch.nn as nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1d_t1 = nnq.Conv1d(2, 2, (2,), bias=False)
    def forward(self, t0):
        return {'out0': self.conv1d_t1(torch.quantize_per_tensor(t0, 0.01, 0, torch.quint8)).dequantize()}
example = (torch.tensor([[[0.34, 0.78], [0.46, 0.08]]]),)
model = Model().eval()
model.conv1d_t1.set_weight_bias(torch.quantize_per_tensor(torch.tensor([[[0.21, 0.295], [-0.01, 0.04]], [[0.0, 0.0], [0.0, 0.0]]]), 0.005, 0, torch.qint8), None)
model.conv1d_t1.scale = 0.01
model.conv1d_t1.zero_point = 0
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
