"""openvino-cpu: A quantized 1-D average pool whose kernel is longer than its input gives wrong values.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.04, 0, -128, 127, torch.int8)
        t1 = F.avg_pool1d(qd.dequantize_per_tensor(t0, 0.04, 0, -128, 127, torch.int8), kernel_size=5, padding=1)
        return qd.dequantize_per_tensor(qd.quantize_per_tensor(t1, 0.04, 0, -128, 127, torch.int8), 0.04, 0, -128, 127, torch.int8)
example = (torch.tensor([[[1.0956935, -1.8417063, -3.672212, -3.867779], [2.506162, 3.3020446, 0.85308623, 1.8359724]]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, example), (), path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'])
def quiet_openvino():
    import sys
    sys.modules['openvino_telemetry'] = None
    import openvino
    return openvino
_EXACT = {'INFERENCE_PRECISION_HINT': 'f32', 'DYNAMIC_QUANTIZATION_GROUP_SIZE': 0, 'INFERENCE_NUM_THREADS': 1}
ov = quiet_openvino()
graph = ov.convert_model(path)
compiled = ov.compile_model(graph, 'CPU', {**_EXACT, 'EXECUTION_MODE_HINT': 'PERFORMANCE'})
places = [int(min(x.names, key=lambda n: n[:5] != 'input')[5:]) for x in graph.inputs]
run = lambda *xs: list(compiled([xs[at] for at in places]).to_tuple())
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=5e-06)
