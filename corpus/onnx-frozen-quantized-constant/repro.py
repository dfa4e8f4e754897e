"""onnx-exporter: The TorchScript exporter fails an internal assertion on a quantized constant of a frozen model.
Seen on torch 2.13.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import io
import torch
from torch import nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.constant_t5 = nn.Parameter(torch.ones((1, 2)))
    def forward(self, t4):
        t5 = self.constant_t5
        t4 = torch.quantize_per_tensor(t4, 0.04, 0, torch.quint8)
        t5 = torch.quantize_per_tensor(t5, 0.04, 0, torch.quint8)
        t6 = torch.ops.quantized.cat([t4, t5], 0, 0.05, 0)
        return t6.dequantize()
inputs = [(torch.tensor([[0.92, 8.12]]),)]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.constant_t5.data = torch.tensor([[-2.0, -2.0]])
model.requires_grad_(False)
(plain := torch.jit.optimized_execution(False)).__enter__()
if not isinstance(model, torch.jit.ScriptModule):
    model = torch.jit.trace(model, inputs[0], strict=False, check_trace=False)
file = io.BytesIO()
torch.jit.save(torch.jit.freeze(model.eval(), optimize_numerics=False), file)
model = torch.jit.load(io.BytesIO(file.getvalue()))
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, inputs[0], tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
