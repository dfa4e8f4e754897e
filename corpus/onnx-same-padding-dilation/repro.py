"""onnx-exporter: The TorchScript exporter writes padding='same' as auto_pad, which onnxruntime refuses with a dilation.
Seen on torch 2.13.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import torch
import torch.nn.functional as F
from torch import nn
from onnxruntime import InferenceSession
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv3d_t8_weight = nn.Parameter(torch.ones((4, 1, 1, 1, 1)))
    def forward(self, t7):
        t8 = F.conv3d(t7, self.conv3d_t8_weight, None, padding='same', dilation=(1, 2, 1))
        return t8
inputs = [(torch.tensor([[[[[78.0, 126.0]]]]]),)]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.conv3d_t8_weight.data = torch.tensor([[[[[0.0]]]], [[[[0.0]]]], [[[[0.225]]]], [[[[-0.081]]]]])
model.requires_grad_(False)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, inputs[0], path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
run = lambda *xs: InferenceSession(path).run(None, {'input0': xs[0]})
run(*(x.numpy() for x in inputs[0]))
