"""openvino-cpu: An unbatched 1x1 convolution with int4 weights and a padding or stride fails to compile.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('conv2d_t1_weight_scales', torch.ones((2,), dtype=torch.float32))
        self.register_buffer('conv2d_t1_weight_zero_points', torch.ones((2,), dtype=torch.int64))
        self.register_buffer('conv2d_t1_weight', torch.ones((2, 3, 1, 1), dtype=torch.int8))
    def forward(self, t0):
        t1 = F.conv2d(t0, qd.dequantize_per_channel(self.conv2d_t1_weight, self.conv2d_t1_weight_scales, self.conv2d_t1_weight_zero_points, 0, -8, 7, torch.int8), None, padding=(0, 1))
        return t1
example = (torch.tensor([[[1.1], [-1.84]], [[-3.67], [-3.87]], [[2.51], [3.3]]]),)
model = Model().eval()
model.conv2d_t1_weight_scales = torch.tensor([0.2, 0.2])
model.conv2d_t1_weight_zero_points = torch.tensor([0, 0])
model.conv2d_t1_weight = qd.quantize_per_channel(torch.tensor([[[[0.0]], [[0.0]], [[0.6]]], [[[1.0]], [[-1.0]], [[-0.8]]]]), torch.tensor([0.2, 0.2]), torch.tensor([0, 0]), 0, -8, 7, torch.int8)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, example), (), path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'])
def quiet_openvino():
    import sys
    sys.modules['openvino_telemetry'] = None
    import openvino
    return openvino
_EXACT = {'INFERENCE_PRECISION_HINT': 'f32', 'DYNAMIC_QUANTIZATION_GROUP_SIZE': 0, 'INFERENCE_NUM_THREADS': 1}
ov = quiet_openvino()
compiled = ov.compile_model(ov.convert_model(path), 'CPU', {**_EXACT, 'EXECUTION_MODE_HINT': 'PERFORMANCE'})
