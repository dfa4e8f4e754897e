"""tvm-frontend: from_onnx raises on an Unsqueeze whose axes are a scalar, as grouped-query attention is exported.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import tempfile
import onnx
import torch
import torch.nn.functional as F
from torch import nn
from tvm.relax.frontend.onnx import from_onnx
class Model(nn.Module):
    def forward(self, t3, t4, t5):
        t6 = F.scaled_dot_product_attention(t3, t4, t5, enable_gqa=True)
        return t6
inputs = [(torch.tensor([[[[0.264], [0.024]], [[0.328], [0.192]], [[0.288], [0.112]], [[0.128], [0.184]]]]), torch.tensor([[[[0.008], [0.16]]]]), torch.tensor([[[[0.112], [0.96]]]]),)]
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, inputs[0]), (), onnx_file := tempfile.mkdtemp() + '/model.onnx', input_names=['input0', 'input1', 'input2'])
module = from_onnx(file := onnx.load(onnx_file))
