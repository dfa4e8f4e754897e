"""executorch-lowering: XNNPACK is given a layer with uint8 weights, and then cannot lower it.
Seen on torch 2.15.0, executorch 1.6.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import tempfile
import torch
import torch.nn.functional as F
from torch import nn
import torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
import executorch.runtime
import executorch.kernels.quantized
from executorch.exir import to_edge_transform_and_lower
import pathlib
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('linear_t1_weight_scales', torch.ones((1,), dtype=torch.float32))
        self.register_buffer('linear_t1_weight_zero_points', torch.ones((1,), dtype=torch.int64))
        self.register_buffer('linear_t1_weight', torch.ones((1, 2), dtype=torch.uint8))
    def forward(self, t0):
        scale_t1, zero_t1 = qd.choose_qparams_per_token_asymmetric(t0, torch.int8)
        t1 = F.linear(qd.dequantize_per_token(qd.quantize_per_token(t0, scale_t1, zero_t1, -128, 127, torch.int8), scale_t1, zero_t1, -128, 127, torch.int8, torch.float32), qd.dequantize_per_channel(self.linear_t1_weight, self.linear_t1_weight_scales, self.linear_t1_weight_zero_points, 0, 0, 255, torch.uint8), bias=None)
        return t1
inputs = [(torch.tensor([[-0.392, 2.25], [3.15, 2.4]]),)]
model = Model().eval()
model.linear_t1_weight_scales = torch.tensor([0.009])
model.linear_t1_weight_zero_points = torch.tensor([128])
model.linear_t1_weight = qd.quantize_per_channel(torch.tensor([[0.117, -0.423]]), torch.tensor([0.009]), torch.tensor([128]), 0, 0, 255, torch.uint8)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0])
folder = tempfile.mkdtemp()
edge = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
