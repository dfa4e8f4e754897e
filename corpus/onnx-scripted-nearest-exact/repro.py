"""onnx-exporter: A scripted interpolate with mode='nearest-exact' is exported with that word as Resize's mode.
Seen on torch 2.13.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import io
import torch
import torch.nn.functional as F
from torch import nn
from onnxruntime import InferenceSession
class Model(nn.Module):
    def forward(self, t4):
        t5 = F.interpolate(t4, scale_factor=(1.5, 1.5, 1.5), mode='nearest-exact')
        return t5
inputs = [(torch.tensor([[[[[0.0, 0.0]], [[0.0, 0.0]]], [[[4.76, 3.64]], [[3.46, 2.64]]]]]),)]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
(plain := torch.jit.optimized_execution(False)).__enter__()
file = io.BytesIO()
torch.jit.save(torch.jit.script(model), file)
model = torch.jit.load(io.BytesIO(file.getvalue()))
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, inputs[0], path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
run = lambda *xs: InferenceSession(path).run(None, {'input0': xs[0]})
run(*(x.numpy() for x in inputs[0]))
