"""openvino-cpu: From ONNX, an adaptive pool without a batch axis averages only its first row if its operand's codes are returned.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn, torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
from torch.utils._pytree import tree_leaves
arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy() for x in tree_leaves(tree)]
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.adaptive_avg_pool1d_t8 = nn.AdaptiveAvgPool1d(output_size=(1,))
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.02, 51, 0, 255, torch.uint8)
        t8 = self.adaptive_avg_pool1d_t8(qd.dequantize_per_tensor(t0, 0.02, 51, 0, 255, torch.uint8))
        return (t0, qd.quantize_per_tensor(t8, 0.02, 51, 0, 255, torch.uint8))
example = (torch.tensor([[2.66, 1.38, 0.38, 0.86, 1.56, 0.46, 3.74, 4.94, 1.5], [1.3, -0.1, 4.76, 0.54, 3.8, 1.28, 2.72, 4.64, 3.58], [4.26, 3.1, 3.48, 2.8, -0.28, 1.32, 5.14, -0.84, 4.24], [1.42, 1.12, 0.48, 0.62, 0.82, 3.9, -0.26, -1.12, 1.62], [4.58, 1.06, 2.6, 2.16, 2.16, 4.82, 4.22, 2.28, -0.4], [0.08, -0.5, 0.76, 0.34, 3.44, 5.22, 3.06, 1.24, 0.62], [1.24, 5.38, -0.38, 5.38, 3.44, -0.8, 1.68, 4.94, 1.66], [0.46, 3.58, 4.82, 1.66, -0.76, 4.58, -0.56, 4.3, -0.66], [3.92, -0.7, 5.4, 3.34, 2.1, 2.52, 5.2, -1.12, 5.1], [-0.14, 3.14, 2.28, 0.3, 2.04, -0.86, 4.58, -0.5, 1.98], [0.96, 3.9, 0.1, 2.94, 0.78, -0.02, 2.02, 2.18, 4.62], [-1.04, 1.16, 1.28, 3.48, 3.28, 0.5, 1.86, 2.86, -0.84]]),)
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
kept = slice(-len(graph.inputs), None)
compiled = ov.compile_model(graph, 'CPU', {**_EXACT, 'EXECUTION_MODE_HINT': 'PERFORMANCE'})
places = [int(min(x.names, key=lambda n: n[:5] != 'input')[5:]) for x in graph.inputs]
run = lambda *xs: list(compiled([xs[at] for at in places]).to_tuple())
got = torch.tensor(run(*(x.numpy() for x in example))[1])
right = torch.tensor(arrays(model(*example))[1])
torch.testing.assert_close(got, right, rtol=0, atol=0)
