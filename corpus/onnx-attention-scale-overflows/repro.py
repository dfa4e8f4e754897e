"""onnx-exporter: In float16, the exporter's attention gives NaN for a scale beyond that type's range.
Seen on torch 2.13.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import tempfile
import torch
import torch.nn.functional as F
from torch import nn
from onnx.reference import ReferenceEvaluator
class Model(nn.Module):
    def forward(self, t6, t7, t8):
        t6 = t6.to(torch.float16)
        t7 = t7.to(torch.float16)
        t8 = t8.to(torch.float16)
        t10 = F.scaled_dot_product_attention(t6, t7, t8, scale=1030000.0)
        return t10.float()
inputs = [(torch.tensor([[[[-0.000136], [-0.000252]], [[-0.000606], [-0.000222]]]]), torch.tensor([[[[-0.00132], [0.00067]], [[-9e-05], [0.00135]]]]), torch.tensor([[[[-0.000125], [-0.000123]], [[5.19e-05], [0.000219]]]]),)]
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, inputs[0]), (), path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0', 'input1', 'input2'])
run = lambda *xs: ReferenceEvaluator(path).run(None, {'input0': xs[0], 'input1': xs[1], 'input2': xs[2]})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[0])
right = model(*inputs[0])
torch.testing.assert_close(got, right, rtol=0, atol=9.34e-06)
