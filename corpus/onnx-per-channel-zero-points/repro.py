"""onnx-exporter: The TorchScript exporter garbles the per-channel zero points of a quantized linear layer.
Seen on torch 2.13.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import torch
import torch.ao.nn.quantized as nnq
from torch import nn
from onnx.reference import ReferenceEvaluator
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t7 = nnq.Linear(2, 4, False)
    def forward(self, t6):
        t6 = torch.quantize_per_tensor(t6, 0.03, 0, torch.quint8)
        t7 = self.linear_t7(t6)
        return t7.dequantize()
inputs = [(torch.tensor([[0.12, 0.3], [0.09, 0.03]]),)]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.linear_t7.set_weight_bias(torch.quantize_per_channel(torch.tensor([[-0.26, 0.34], [-1.06, -0.48], [0.67, -0.09], [0.36, -0.12]]), torch.tensor([0.02, 0.02, 0.01, 0.02]), torch.tensor([3, 16, -9, -2]), 0, torch.qint8), None)
model.linear_t7.scale = 0.01
model.linear_t7.zero_point = 0
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, inputs[0], path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
run = lambda *xs: ReferenceEvaluator(path).run(None, {'input0': xs[0]})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[0])
right = model(*inputs[0])
torch.testing.assert_close(got, right, rtol=0, atol=1.23e-06)
