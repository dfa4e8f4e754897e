"""tvm-frontend: from_onnx fails an internal check on a 4-bit initializer.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import io
import tempfile
import onnx
import onnxruntime.quantization as oq
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
import torch
import torch.nn.functional as F
from torch import nn
from tvm.relax.frontend.onnx import from_onnx
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t1_weight = nn.Parameter(torch.ones((2, 2)))
    def forward(self, t0):
        t1 = F.linear(t0, self.linear_t1_weight, bias=None)
        return t1
def quantize(model, calibration):
    quantizer = MatMulNBitsQuantizer(model, bits=4, block_size=32, quant_format=oq.QuantFormat.QDQ)
    quantizer.process()
    return quantizer.model.model
inputs = [(torch.tensor([[1.46, -0.294], [0.187, 0.785]]),)]
model = Model().eval()
model.linear_t1_weight.data = torch.tensor([[-0.0579338, -0.3476028], [0.4192678, 0.0]])
model.requires_grad_(False)
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
onnx.save(model, onnx_file := tempfile.mkdtemp() + '/model.onnx')
module = from_onnx(file := onnx.load(onnx_file))
