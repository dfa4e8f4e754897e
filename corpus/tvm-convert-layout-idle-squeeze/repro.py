"""tvm-compiler: ConvertLayout raises on a squeeze that removes no axis.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import torch
from torch import nn
from tvm.relax.frontend.torch import from_exported_program
import tvm
from tvm import relax
class Model(nn.Module):
    def forward(self, t5):
        t6 = torch.squeeze(t5)
        return t6
inputs = [(torch.tensor([[0.8, 3.2], [8.8, 2.9]]),)]
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0])
module = from_exported_program(program)
target = tvm.target.Target({'kind': 'llvm'})
with target:
    module = tvm.transform.Sequential([relax.transform.ConvertLayout({'relax.nn.conv1d': ['NWC', 'WIO'], 'relax.nn.conv2d': ['NHWC', 'HWIO'], 'relax.nn.conv3d': ['NDHWC', 'DHWIO']})])(module)
