"""executorch-lowering: XNNPACK takes a PReLU of any rank, and its layout pass then raises unless the rank is 4.
Seen on torch 2.15.0, executorch 1.6.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import tempfile
import torch
import torch.nn.functional as F
from torch import nn
import executorch.runtime
import executorch.kernels.quantized
from executorch.exir import to_edge_transform_and_lower
import pathlib
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.prelu_t4_weight = nn.Parameter(torch.ones((1,)))
    def forward(self, t2):
        t4 = F.prelu(t2, self.prelu_t4_weight)
        return t4
inputs = [(torch.tensor([[[5.8, -5.1]], [[-12.0, 12.2]]]),)]
model = Model().eval()
model.prelu_t4_weight.data = torch.tensor([0.664])
model.requires_grad_(False)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0])
folder = tempfile.mkdtemp()
edge = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
