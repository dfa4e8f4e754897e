"""tvm-compiler: ConvertLayout raises on the mean of a mean over all axes.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import tempfile
import onnx
import torch
from torch import nn
from tvm.relax.frontend.onnx import from_onnx
import tvm
from tvm import relax
class Model(nn.Module):
    def forward(self, t7):
        t8 = torch.mean(t7)
        t9 = torch.mean(t8)
        return t9
inputs = [(torch.tensor([[0.00869, 0.00746], [0.00396, 0.00776]]),)]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, inputs[0], onnx_file := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
module = from_onnx(file := onnx.load(onnx_file))
target = tvm.target.Target({'kind': 'llvm'})
with target:
    module = tvm.transform.Sequential([relax.transform.ConvertLayout({'relax.nn.conv1d': ['NWC', 'WIO'], 'relax.nn.conv2d': ['NHWC', 'HWIO'], 'relax.nn.conv3d': ['NDHWC', 'DHWIO']})])(module)
