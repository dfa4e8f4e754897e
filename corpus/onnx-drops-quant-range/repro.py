"""onnx-exporter: The dynamo exporter drops quant_min and quant_max.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn, torch.ao.quantization.fx._decomposed
from onnx.reference import ReferenceEvaluator
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def forward(self, t0):
        return qd.dequantize_per_tensor(qd.quantize_per_tensor(t0, 0.04, 0, 0, 195, torch.uint8), 0.04, 0, 0, 195, torch.uint8)
example = (torch.tensor([[3.84, 18.8], [2.01, -14.4]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, example), (), path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'])
run = lambda *xs: ReferenceEvaluator(path).run(None, {'input0': xs[0]})
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=4.05e-06)
