"""openvino-cpu: A float batch norm before a convolution is a little off, as the convolution runs on its input's codes.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('batch_norm_t1_running_mean', torch.ones((2,), dtype=torch.float32))
        self.register_buffer('batch_norm_t1_running_var', torch.ones((2,), dtype=torch.float32))
        self.register_buffer('conv2d_t2_weight', torch.ones((2, 1, 2, 1), dtype=torch.int8))
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.00779386, 0, 0, 255, torch.uint8)
        t1 = F.batch_norm(qd.dequantize_per_tensor(t0, 0.00779386, 0, 0, 255, torch.uint8), self.batch_norm_t1_running_mean, self.batch_norm_t1_running_var, None, None)
        return F.conv2d(t1, qd.dequantize_per_tensor(self.conv2d_t2_weight, 0.0078125, 0, -128, 127, torch.int8), None, groups=2)
example = (torch.tensor([[[[0.45273063, 1.5547945], [1.0088845, 0.05443398]], [[0.6775418, 0.393993], [0.34179255, 0.19184628]]]]),)
model = Model().eval()
model.batch_norm_t1_running_mean = torch.tensor([0.81557506, 0.3913526])
model.batch_norm_t1_running_var = torch.tensor([0.74571484, 0.17748523])
model.conv2d_t2_weight = qd.quantize_per_tensor(torch.tensor([[[[0.21875], [0.46875]]], [[[0.3359375], [-0.0859375]]]]), 0.0078125, 0, -128, 127, torch.int8)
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
torch.testing.assert_close(got, right, rtol=0, atol=1.73e-06)
