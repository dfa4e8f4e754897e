"""openvino-cpu: A product between two linear layers with one output each fails to compile.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('linear_t2_weight', torch.ones((1, 11), dtype=torch.int8))
        self.register_buffer('linear_t4_weight', torch.ones((1, 1), dtype=torch.int8))
    def forward(self, t0, t1):
        t0 = qd.quantize_per_tensor(t0, 0.04, 128, 0, 255, torch.uint8)
        t1 = qd.quantize_per_tensor(t1, 0.04, 128, 0, 255, torch.uint8)
        t2 = F.linear(qd.dequantize_per_tensor(t0, 0.04, 128, 0, 255, torch.uint8), qd.dequantize_per_tensor(self.linear_t2_weight, 0.01, 0, -128, 127, torch.int8), bias=None)
        t2 = qd.quantize_per_tensor(t2, 0.1, 128, 0, 255, torch.uint8)
        t3 = torch.mul(qd.dequantize_per_tensor(t1, 0.04, 128, 0, 255, torch.uint8), qd.dequantize_per_tensor(t2, 0.1, 128, 0, 255, torch.uint8))
        t3 = qd.quantize_per_tensor(t3, 0.3, 128, 0, 255, torch.uint8)
        t4 = F.linear(qd.dequantize_per_tensor(t3, 0.3, 128, 0, 255, torch.uint8), qd.dequantize_per_tensor(self.linear_t4_weight, 0.01, 0, -128, 127, torch.int8), bias=None)
        return qd.dequantize_per_tensor(qd.quantize_per_tensor(t4, 0.3, 128, 0, 255, torch.uint8), 0.3, 128, 0, 255, torch.uint8)
example = (torch.tensor([[1.1, -1.84, -3.67, -3.87, 2.51, 3.3, 0.85, 1.84, 0.35, 3.48, 2.53], [-3.98, 2.86, -3.73, 1.84, -2.59, 2.91, 0.33, -1.6, -0.62, -3.77, -3.01], [1.36, 1.18, 0.92, -0.93, 3.98, 3.85, 1.48, 1.2, 1.51, -0.89, -2.92], [1.77, 0.2, -1.52, -0.11, 3.12, 3.47, -1.14, 0.57, -1.43, 0.75, -1.3], [-0.87, 3.12, -2.18, 0.99, -3.33, 2.66, 2.3, -2.09, 3.01, -3.53, -1.31], [-2.8, -0.4, 2.37, -2.15, -3.58, -0.76, -2.41, -3.27, 0.64, -1.61, 1.38]]), torch.tensor([[-1.1], [-0.66], [0.33], [-3.1], [-0.74], [-4.0]]),)
model = Model().eval()
model.linear_t2_weight = qd.quantize_per_tensor(torch.tensor([[0.012, 0.54, -0.426, 0.54, -0.228, -0.09, 0.396, -0.108, 0.06, -0.564, 0.306]]), 0.01, 0, -128, 127, torch.int8)
model.linear_t4_weight = qd.quantize_per_tensor(torch.tensor([[0.32]]), 0.01, 0, -128, 127, torch.int8)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, example), (), path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0', 'input1'])
def quiet_openvino():
    import sys
    sys.modules['openvino_telemetry'] = None
    import openvino
    return openvino
_EXACT = {'INFERENCE_PRECISION_HINT': 'f32', 'DYNAMIC_QUANTIZATION_GROUP_SIZE': 0, 'INFERENCE_NUM_THREADS': 1}
ov = quiet_openvino()
graph = ov.convert_model(path)
kept = slice(-len(graph.inputs), None)
compiled = ov.compile_model(graph, 'CPU', {**_EXACT, 'EXECUTION_MODE_HINT': 'ACCURACY'})
