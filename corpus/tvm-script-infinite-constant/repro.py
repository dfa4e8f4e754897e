"""tvm-serializer: TVMScript prints an infinite constant in a form that it cannot parse.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1, apache-tvm-ffi 0.1.14.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import onnx, tvm, torch, torch.nn as nn
from tvm.relax.frontend.onnx import from_onnx
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.relu6_t1 = nn.ReLU6()
    def forward(self, t0):
        return self.relu6_t1(t0)
example = (torch.tensor([[0.76, 2.0], [1.06, 1.46]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
module = tvm.script.from_source(from_onnx(onnx.load(path)).script(show_meta=True))
