"""tvm-compiler: A batch norm in float16 is decomposed into float32, and the next op then fails to compile.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import tempfile
import onnx
import torch
import torch.nn.functional as F
from torch import nn
import torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
from tvm.relax.frontend.onnx import from_onnx
import tvm
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('batch_norm_t3_running_mean', torch.ones((2,), dtype=torch.float16))
        self.register_buffer('batch_norm_t3_running_var', torch.ones((2,), dtype=torch.float16))
        self.register_buffer('conv1d_t4_weight', torch.ones((2, 2, 2), dtype=torch.int8))
    def forward(self, t2):
        t2 = t2.to(torch.float16)
        t3 = F.batch_norm(t2, self.batch_norm_t3_running_mean, self.batch_norm_t3_running_var, None, None)
        t4 = F.conv1d(t3, qd.dequantize_per_tensor(self.conv1d_t4_weight, 0.005, 0, -128, 127, torch.int8).to(torch.float16), None)
        return t4.float()
inputs = [(torch.tensor([[[1.74, 0.539], [0.22, 0.872]], [[0.206, 0.186], [0.55, 0.451]]]),)]
model = Model().eval()
model.batch_norm_t3_running_mean = torch.tensor([0.916, 0.877]).to(torch.float16)
model.batch_norm_t3_running_var = torch.tensor([0.321, 0.506]).to(torch.float16)
model.conv1d_t4_weight = qd.quantize_per_tensor(torch.tensor([[[0.005, 0.005], [0.005, 0.005]], [[0.465, -0.275], [0.41, 0.31]]]), 0.005, 0, -128, 127, torch.int8)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, inputs[0]), (), onnx_file := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'])
module = from_onnx(file := onnx.load(onnx_file))
target = tvm.target.Target({'kind': 'llvm'})
converted = tvm.compile(module, target)
