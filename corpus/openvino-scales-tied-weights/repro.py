"""openvino-cpu: A constant divisor of one grouped convolution is applied to another that shares its weights.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
from torch.utils._pytree import tree_leaves
arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy() for x in tree_leaves(tree)]
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.constant_t8 = nn.Parameter(torch.tensor([[2.0], [4.0]]))
        self.register_buffer('conv1d_t1_weight_scales', torch.ones((2,), dtype=torch.float32))
        self.register_buffer('conv1d_t1_weight_zero_points', torch.ones((2,), dtype=torch.int64))
        self.register_buffer('conv1d_t1_weight', torch.ones((2, 1, 1), dtype=torch.int8))
        self.register_buffer('conv1d_t2_weight_scales', torch.ones((2,), dtype=torch.float32))
        self.register_buffer('conv1d_t2_weight_zero_points', torch.ones((2,), dtype=torch.int64))
        self.register_buffer('conv1d_t2_weight', torch.ones((2, 1, 1), dtype=torch.int8))
    def forward(self, t0, t9):
        t8 = self.constant_t8
        t1 = F.conv1d(t0, qd.dequantize_per_channel(self.conv1d_t1_weight, self.conv1d_t1_weight_scales, self.conv1d_t1_weight_zero_points, 0, -8, 7, torch.int8), None, groups=2)
        t2 = F.conv1d(t9, qd.dequantize_per_channel(self.conv1d_t2_weight, self.conv1d_t2_weight_scales, self.conv1d_t2_weight_zero_points, 0, -8, 7, torch.int8), None, groups=2)
        return (t2, torch.div(t1, t8))
example = (torch.tensor([[[1.1, -1.84], [-3.67, -3.87]]]), torch.tensor([[[-0.87, 3.12], [-2.18, 0.99]]]),)
model = Model().eval().requires_grad_(False)
model.conv1d_t1_weight_scales = torch.tensor([0.2, 0.2])
model.conv1d_t1_weight_zero_points = torch.tensor([0, 0])
model.conv1d_t1_weight = qd.quantize_per_channel(torch.tensor([[[0.2]], [[0.2]]]), torch.tensor([0.2, 0.2]), torch.tensor([0, 0]), 0, -8, 7, torch.int8)
model.conv1d_t2_weight_scales = torch.tensor([0.2, 0.2])
model.conv1d_t2_weight_zero_points = torch.tensor([0, 0])
model.conv1d_t2_weight = qd.quantize_per_channel(torch.tensor([[[0.2]], [[0.2]]]), torch.tensor([0.2, 0.2]), torch.tensor([0, 0]), 0, -8, 7, torch.int8)
model.conv1d_t2_weight = model.conv1d_t1_weight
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
compiled = ov.compile_model(graph, 'CPU', {**_EXACT, 'EXECUTION_MODE_HINT': 'PERFORMANCE'})
places = [int(min(x.names, key=lambda n: n[:5] != 'input')[5:]) for x in graph.inputs]
run = lambda *xs: list(compiled([xs[at] for at in places]).to_tuple())
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = torch.tensor(arrays(model(*example))[0])
torch.testing.assert_close(got, right, rtol=0, atol=4.4e-07)
