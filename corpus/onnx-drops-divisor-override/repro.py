"""onnx-exporter: Both exporters drop avg_pool's divisor_override.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn
from onnx.reference import ReferenceEvaluator
class Model(nn.Module):
    def forward(self, t0):
        return F.avg_pool3d(t0, kernel_size=(1, 1, 1), divisor_override=2)
example = (torch.tensor([[[[[0.504, 0.504]]]]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
run = lambda *xs: ReferenceEvaluator(path).run(None, {'input0': xs[0]})
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=7.59e-08)
