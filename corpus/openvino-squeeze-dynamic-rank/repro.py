"""openvino-cpu: With dynamic shapes, a squeeze has a dynamic rank, which the CPU plugin refuses.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn
class Model(nn.Module):
    def forward(self, t6):
        return torch.squeeze(t6)
example = (torch.tensor([[0.02, 0.04]]),)
model = Model().eval()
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
