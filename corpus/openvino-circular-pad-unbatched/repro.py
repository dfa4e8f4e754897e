"""openvino-frontend: The PyTorch frontend cannot import circular padding without a batch axis.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn
class Model(nn.Module):
    def forward(self, t0):
        return F.pad(t0, pad=(1, 0, 0, 0, 0, 1), mode='circular')
example = (torch.tensor([[[[1.08, -1.84], [-3.68, -3.88]], [[2.52, 3.32], [0.84, 1.84]]], [[[0.36, 3.48], [2.52, -3.96]], [[2.84, -3.72], [1.84, -2.6]]]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
def quiet_openvino():
    import sys
    sys.modules['openvino_telemetry'] = None
    import openvino
    return openvino
ov = quiet_openvino()
arguments, adapted = ((model, example), lambda run: run)
graph = ov.convert_model(torch.export.export(*arguments))
graph.reshape({at: list(x.shape) for at, x in enumerate(arguments[1])})
