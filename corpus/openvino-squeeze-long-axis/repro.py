"""openvino-cpu: After a squeeze of an axis longer than 1, batch norm gives wrong values.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('batch_norm_t9_running_mean', torch.ones((2,), dtype=torch.float32))
        self.register_buffer('batch_norm_t9_running_var', torch.ones((2,), dtype=torch.float32))
    def forward(self, t7):
        return F.batch_norm(torch.squeeze(t7, dim=2), self.batch_norm_t9_running_mean, self.batch_norm_t9_running_var, None, None)
example = (torch.tensor([[[[0.01], [0.0]], [[0.12], [0.0]]]]),)
model = Model().eval()
model.batch_norm_t9_running_mean = torch.tensor([0.227, 0.0873])
model.batch_norm_t9_running_var = torch.tensor([0.238, 0.224])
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
run = adapted(lambda *xs: compiled(xs).to_tuple())
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=2.91e-07)
