"""tvm-compiler: ConvertLayout raises on the arithmetic that computes a scale for each token.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import tempfile
import onnx
import torch
import torchao.quantization as ao
from torch import nn
from tvm.relax.frontend.onnx import from_onnx
import tvm
from tvm import relax
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t1 = nn.Linear(2, 2, False)
    def forward(self, t0):
        t1 = self.linear_t1(t0)
        return t1
def quantize(model, calibration):
    ao.quantize_(model, ao.Int8DynamicActivationIntxWeightConfig(torch.int8, ao.PerAxis(0), ao.MappingType.ASYMMETRIC), lambda _, name: name == 'linear_t1')
    assert not any(x.dequantize().isnan().any() for x in model.parameters()), 'a quantized weight is NaN'
    return model
inputs = [(torch.tensor([[-0.0391, -0.0702], [-0.356, -0.135]]),)]
model = Model().eval()
model.linear_t1.weight.data = torch.tensor([[0.2706606, 0.2255505], [-0.078201, 0.0391005]])
model.requires_grad_(False)
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, inputs[0]).run_decompositions({}), (), onnx_file := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'])
module = from_onnx(file := onnx.load(onnx_file))
target = tvm.target.Target({'kind': 'llvm'})
with target:
    module = tvm.transform.Sequential([relax.transform.ConvertLayout({'relax.nn.conv2d': ['NHWC', 'OHWI']})])(module)
