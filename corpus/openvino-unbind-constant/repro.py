"""openvino-cpu: Unbinding a quantized constant gives zeros for a piece.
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
        self.register_buffer('constant_t4', qd.quantize_per_tensor(torch.ones((3, 1, 1)), 0.0461964, 128, 0, 255, torch.uint8))
    def forward(self, t9):
        t4 = self.constant_t4
        t9 = qd.quantize_per_tensor(t9, 0.0353876, 137, 0, 255, torch.uint8)
        t5, t6, t7 = torch.unbind(qd.dequantize_per_tensor(t4, 0.0461964, 128, 0, 255, torch.uint8))
        t5 = qd.quantize_per_tensor(t5, 0.0461964, 128, 0, 255, torch.uint8)
        t6 = qd.quantize_per_tensor(t6, 0.0461964, 128, 0, 255, torch.uint8)
        t7 = qd.quantize_per_tensor(t7, 0.0461964, 128, 0, 255, torch.uint8)
        return (qd.dequantize_per_tensor(t6, 0.0461964, 128, 0, 255, torch.uint8), qd.dequantize_per_tensor(t7, 0.0461964, 128, 0, 255, torch.uint8), qd.dequantize_per_tensor(t5, 0.0461964, 128, 0, 255, torch.uint8), qd.dequantize_per_tensor(t9, 0.0353876, 137, 0, 255, torch.uint8))
example = (torch.tensor([[[0.80506426]]]),)
model = Model().eval()
model.constant_t4 = qd.quantize_per_tensor(torch.tensor([[[-1.3313283]], [[-3.519657]], [[1.2282308]]]), 0.0461964, 128, 0, 255, torch.uint8)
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
got = torch.tensor(run(*(x.numpy() for x in example))[2])
right = torch.tensor(arrays(model(*example))[2])
torch.testing.assert_close(got, right, rtol=0, atol=5.77e-06)
