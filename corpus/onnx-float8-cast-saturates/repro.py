"""onnx-exporter: The ONNX exporter makes a cast to float8 e5m2 saturate, where PyTorch gives infinity.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn
from onnx.reference import ReferenceEvaluator
class Model(nn.Module):
    def forward(self, t0):
        t1 = (t0 / 0.0001).to(torch.float8_e5m2)
        return t1.float() * 0.0001
example = (torch.tensor([[0.446, 18.7]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, example), (), path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], opset_version=21)
run = lambda *xs: ReferenceEvaluator(path).run(None, {'input0': xs[0]})
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=2.08e-07)
