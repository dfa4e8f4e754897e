"""onnx-exporter: The legacy exporter passes a permute's negative axes on to Transpose.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.nn.quantized as nnq, torch.nn as nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1d_t1 = nnq.Conv1d(2, 2, (1,), bias=False)
    def forward(self, t0, t3):
        t1 = self.conv1d_t1(torch.quantize_per_tensor(t0, 0.08, 0, torch.quint8))
        return torch.quantize_per_tensor(torch.permute(t3, dims=(-2, 1, -1, 2, 0)), 0.02, 255, torch.quint8).dequantize()
example = (torch.tensor([[[1.44, 0.08], [0.4, 1.68]], [[1.6, 1.44], [1.6, 0.96]]]), torch.tensor([[[[[-3.6]], [[-3.94]]]], [[[[-3.57]], [[-3.6]]]]]),)
model = Model().eval()
model.conv1d_t1.set_weight_bias(torch.quantize_per_tensor(torch.tensor([[[0.049], [-0.098]], [[-0.392], [-0.385]]]), 0.007, 0, torch.qint8), None)
model.conv1d_t1.scale = 0.02
model.conv1d_t1.zero_point = 112
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, tempfile.mkdtemp() + '/model.onnx', input_names=['input0', 'input1'], dynamo=False)
