"""openvino-cpu: A quantized matmul that is divided by a quantized constant fails to compile.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.constant_t6 = nn.Parameter(torch.tensor([38.4, 42.3]))
    def forward(self, t3, t4):
        return torch.div(torch.matmul(t3, t4), self.constant_t6)
example = (torch.tensor([[[[[3.6, 0.3]], [[0.5, 4.1]]]]]), torch.tensor([[[[9.7, 17.8], [7.4, 5.1]], [[6.2, 7.0], [1.1, 4.7]]]]),)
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
graph = ov.convert_model(torch.export.export(*arguments))
graph.reshape({at: list(x.shape) for at, x in enumerate(arguments[1])})
compiled = ov.compile_model(graph, 'CPU', {**_EXACT, 'EXECUTION_MODE_HINT': 'PERFORMANCE'})
