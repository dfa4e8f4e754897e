"""openvino-cpu: A product, a factor for each column and an addend for each row fail to compile.
Seen on torch 2.15.0, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import torch
from torch import nn
import torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
import openvino as ov
from typing import Any
import openvino as ov
def load(path: Any, options: dict[str, str]) -> Any:
    config = {
        "INFERENCE_PRECISION_HINT": "f32",  # By default it computes in half precision where it can.
        "INFERENCE_NUM_THREADS": int(options.get("threads", 1)),
        "EXECUTION_MODE_HINT": options["mode"].upper(),
    }
    compiled = ov.compile_model(path, "CPU", config)
    return lambda *xs: list(compiled(xs).to_tuple())
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.constant_t5 = nn.Parameter(torch.ones((2,)))
        self.constant_t7 = nn.Parameter(torch.ones((1, 4, 1)))
    def forward(self, t2, t3):
        t5 = self.constant_t5
        t7 = self.constant_t7
        t2 = qd.quantize_per_tensor(t2, 0.1, 128, 0, 255, torch.uint8)
        t3 = qd.quantize_per_tensor(t3, 0.1, 128, 0, 255, torch.uint8)
        t5 = qd.quantize_per_tensor(t5, 2.0, 0, 0, 255, torch.uint8)
        t7 = qd.quantize_per_tensor(t7, 6.0, 128, 0, 255, torch.uint8)
        t4 = torch.bmm(qd.dequantize_per_tensor(t2, 0.1, 128, 0, 255, torch.uint8), qd.dequantize_per_tensor(t3, 0.1, 128, 0, 255, torch.uint8))
        t4 = qd.quantize_per_tensor(t4, 2.0, 0, 0, 255, torch.uint8)
        t6 = torch.mul(qd.dequantize_per_tensor(t4, 2.0, 0, 0, 255, torch.uint8), qd.dequantize_per_tensor(t5, 2.0, 0, 0, 255, torch.uint8))
        t6 = qd.quantize_per_tensor(t6, 5.0, 0, 0, 255, torch.uint8)
        t8 = torch.add(qd.dequantize_per_tensor(t7, 6.0, 128, 0, 255, torch.uint8), qd.dequantize_per_tensor(t6, 5.0, 0, 0, 255, torch.uint8))
        t8 = qd.quantize_per_tensor(t8, 4.0, 0, 0, 255, torch.uint8)
        return qd.dequantize_per_tensor(t8, 4.0, 0, 0, 255, torch.uint8)
inputs = [(torch.tensor([[[8.8], [-2.0], [0.3], [-1.8]]]), torch.tensor([[[-1.6, -8.7]]]),)]
model = Model().eval()
model.constant_t5.data = torch.tensor([46.0, 74.0])
model.constant_t7.data = torch.tensor([[[162.0], [162.0], [108.0], [270.0]]])
model.requires_grad_(False)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0])
unfolded = program.module()
arguments = program.example_inputs[0]
source = torch.export.export(unfolded, arguments)
converted = ov.convert_model(source)
converted.reshape({0: [1, 4, 1], 1: [1, 1, 2]})
run = load(converted, {'mode': 'performance'})
run(*(x.numpy() for x in inputs[0]))
