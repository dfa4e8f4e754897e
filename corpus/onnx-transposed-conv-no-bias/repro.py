"""onnx-exporter: The legacy exporter gives a quantized transposed conv without bias a bias of the wrong size.
Seen on torch 2.13.0+cpu, onnxruntime 1.32.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.nn.quantized as nnq, torch.nn as nn
from onnxruntime import InferenceSession
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv_transpose3d_t1 = nnq.ConvTranspose3d(2, 1, (2, 1, 1), bias=False)
    def forward(self, t0):
        return self.conv_transpose3d_t1(torch.quantize_per_tensor(t0, 0.04, 0, torch.quint8)).dequantize()
example = (torch.tensor([[[[[0.4, 0.4]]], [[[2.24, 2.24]]]]]),)
model = Model().eval()
model.conv_transpose3d_t1.set_weight_bias(torch.quantize_per_tensor(torch.tensor([[[[[-0.576]], [[0.567]]]], [[[[0.0]], [[0.0]]]]]), 0.009, 0, torch.qint8), None)
model.conv_transpose3d_t1.scale = 0.01
model.conv_transpose3d_t1.zero_point = 0
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
run = lambda *xs: InferenceSession(path).run(None, {'input0': xs[0]})
run(*(x.numpy() for x in example))
