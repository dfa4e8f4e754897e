"""executorch-lowering: Lowering to XNNPACK raises on a batch norm between quantized tensors.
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
        self.register_buffer('batch_norm_t2_running_mean', torch.ones((2,), dtype=torch.float32))
        self.register_buffer('batch_norm_t2_running_var', torch.ones((2,), dtype=torch.float32))
    def forward(self, t1):
        t1 = qd.quantize_per_tensor(t1, 0.03, 0, -128, 127, torch.int8)
        t2 = F.batch_norm(qd.dequantize_per_tensor(t1, 0.03, 0, -128, 127, torch.int8), self.batch_norm_t2_running_mean, self.batch_norm_t2_running_var, None, None)
        t2 = qd.quantize_per_tensor(t2, 0.06, 0, -128, 127, torch.int8)
        return qd.dequantize_per_tensor(t2, 0.06, 0, -128, 127, torch.int8)
inputs = [(torch.tensor([[[2.79, 4.86], [-0.33, 2.1]], [[-0.69, 2.13], [4.77, 3.81]]]),)]
model = Model().eval()
model.batch_norm_t2_running_mean = torch.tensor([2.02, 1.07])
model.batch_norm_t2_running_var = torch.tensor([7.05, 10.7])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0])
folder = tempfile.mkdtemp()
edge = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
