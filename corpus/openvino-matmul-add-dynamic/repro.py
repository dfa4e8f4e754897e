"""openvino-cpu: With dynamic shapes, a matmul followed by a constant addend fails to compile.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.constant_t7 = nn.Parameter(torch.tensor([[0.0, -2.0]]))
    def forward(self, t3, t2):
        return torch.add(torch.mul(torch.matmul(t2, torch.transpose(t3, dim0=-2, dim1=-1)), -0.019), self.constant_t7)
example = (torch.tensor([[[[5.12], [3.44]]]]), torch.tensor([[[[11.0], [1.3]]]]),)
model = Model().eval().requires_grad_(False)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
def quiet_openvino():
    import sys
    sys.modules['openvino_telemetry'] = None
    import openvino
    return openvino
_EXACT = {'INFERENCE_PRECISION_HINT': 'f32', 'DYNAMIC_QUANTIZATION_GROUP_SIZE': 0, 'INFERENCE_NUM_THREADS': 1}
ov = quiet_openvino()
arguments, adapted = ((model, example), lambda run: run)
compiled = ov.compile_model(ov.convert_model(torch.export.export(*arguments)), 'CPU', {**_EXACT, 'EXECUTION_MODE_HINT': 'PERFORMANCE'})
