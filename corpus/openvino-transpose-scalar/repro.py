"""openvino-frontend: The PyTorch frontend cannot import a transpose of a 0-D tensor.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn
class Model(nn.Module):
    def forward(self, t0):
        return torch.transpose(t0, dim0=0, dim1=-1)
example = (torch.tensor(1.12),)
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
