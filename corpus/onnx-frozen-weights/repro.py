"""onnx-exporter: The legacy exporter cannot find the quantized weights of a frozen model.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import io, os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.nn.quantized as nnq, torch.nn as nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t2 = nnq.Linear(2, 2, False)
    def forward(self, t0):
        return self.linear_t2(torch.quantize_per_tensor(t0, 0.0001, 0, torch.quint8)).dequantize()
example = (torch.tensor([[0.006, 0.0039], [0.0053, 0.0061]]),)
model = Model().eval()
model.linear_t2.set_weight_bias(torch.quantize_per_tensor(torch.tensor([[-0.2, -0.14], [-0.035, 0.135]]), 0.005, 0, torch.qint8), None)
model.linear_t2.scale = 0.0001
model.linear_t2.zero_point = 0
if not isinstance(model, torch.jit.ScriptModule):
    model = torch.jit.trace(model, example, strict=False, check_trace=False)
file = io.BytesIO()
torch.jit.save(torch.jit.freeze(model.eval(), optimize_numerics=False), file)
model = torch.jit.load(io.BytesIO(file.getvalue()))
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
