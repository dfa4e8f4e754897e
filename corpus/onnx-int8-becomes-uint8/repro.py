"""onnx-exporter: The legacy exporter gives a quantized op on qint8 inputs a uint8 result.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn
from onnx.reference import ReferenceEvaluator
class Model(nn.Module):
    def forward(self, t2):
        t2 = torch.quantize_per_tensor(t2, 0.007, 0, torch.qint8)
        return torch.ops.quantized.add(t2, t2, 0.01, 0).dequantize()
example = (torch.tensor([[1.06, 1.5], [0.875, 0.364]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
run = lambda *xs: ReferenceEvaluator(path).run(None, {'input0': xs[0]})
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=1.27e-06)
