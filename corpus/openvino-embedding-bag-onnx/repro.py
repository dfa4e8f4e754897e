"""openvino-frontend: The ONNX frontend fails on the loop that PyTorch's exporter writes for embedding_bag.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('embedding_bag_t6_weight', torch.ones((6, 2), dtype=torch.int8))
    def forward(self, t5):
        return F.embedding_bag(t5, qd.dequantize_per_tensor(self.embedding_bag_t6_weight, 0.02, 0, -128, 127, torch.int8))
example = (torch.tensor([[5.0, 1.0], [4.0, 3.0]]).long(),)
model = Model().eval()
model.embedding_bag_t6_weight = qd.quantize_per_tensor(torch.tensor([[-1.28, -1.28], [-1.28, -1.28], [1.26, 1.26], [-1.28, 1.26], [1.26, 1.26], [1.26, 1.26]]), 0.02, 0, -128, 127, torch.int8)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, example), (), path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'])
def quiet_openvino():
    import sys
    sys.modules['openvino_telemetry'] = None
    import openvino
    return openvino
graph = quiet_openvino().convert_model(path)
