"""onnx-exporter: ConvTranspose is refused if output_padding is not below the stride, though it is below the dilation.
Seen on torch 2.13.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import torch
import torch.nn.functional as F
from torch import nn
import torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
from onnxruntime import InferenceSession
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('conv_transpose1d_t6_weight', torch.ones((2, 1, 1), dtype=torch.int8))
    def forward(self, t5):
        t6 = F.conv_transpose1d(t5, qd.dequantize_per_tensor(self.conv_transpose1d_t6_weight, 0.007, 0, -128, 127, torch.int8), None, output_padding=1, dilation=2)
        return t6
inputs = [(torch.tensor([[[1.08, 1.71], [1.83, 1.23]], [[2.34, 2.19], [0.99, 1.77]]]),)]
model = Model().eval()
model.conv_transpose1d_t6_weight = qd.quantize_per_tensor(torch.tensor([[[0.287]], [[-0.112]]]), 0.007, 0, -128, 127, torch.int8)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, inputs[0]), (), path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'])
run = lambda *xs: InferenceSession(path).run(None, {'input0': xs[0]})
run(*(x.numpy() for x in inputs[0]))
