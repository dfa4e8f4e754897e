"""onnx-exporter: The dynamo exporter multiplies the addend of baddbmm by a beta of 0, so an infinity there gives NaN.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn, torch.ao.quantization.fx._decomposed
from onnx.reference import ReferenceEvaluator
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def forward(self, t0, t1, t2):
        t0 = qd.quantize_per_tensor(t0, 0.04, 0, -128, 127, torch.int8)
        t2 = qd.quantize_per_tensor(t2, 0.04, 0, -128, 127, torch.int8)
        t3 = torch.baddbmm(t1, qd.dequantize_per_tensor(t0, 0.04, 0, -128, 127, torch.int8), qd.dequantize_per_tensor(t2, 0.04, 0, -128, 127, torch.int8), beta=0)
        return t3
example = (torch.tensor([[[1.1, -1.84, -3.67], [-3.87, 2.51, 3.3]]]), torch.tensor([[[torch.inf, -0.93]]]), torch.tensor([[[-2.92, 1.77], [0.2, -1.52], [-0.11, 3.12]]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, example), (), path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0', 'input1', 'input2'])
run = lambda *xs: ReferenceEvaluator(path).run(None, {'input0': xs[0], 'input1': xs[1], 'input2': xs[2]})
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=0.126)
