"""openvino-cpu: A transposed convolution with uint8 weights gives wrong values.
Seen on torch 2.15.0, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import io
import tempfile
import onnx
import torch
import torch.nn.functional as F
from torch import nn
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
class Pair(torch.autograd.Function):
    @staticmethod
    def forward(context, op, attributes, x, *rest):
        return x.to(rest[1 if op == 'QuantizeLinear' else 0].dtype, copy=True)
    @staticmethod
    def symbolic(graph, op, attributes, *inputs):
        return graph.op(op, *inputs, **attributes)
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('conv_transpose1d_t1_weight', torch.ones((2, 1, 2), dtype=torch.uint8))
        self.register_buffer('conv_transpose1d_t1_weight_scales', torch.ones((), dtype=torch.float32))
        self.register_buffer('conv_transpose1d_t1_weight_zeros', torch.ones((), dtype=torch.uint8))
    def forward(self, t0):
        t0 = Pair.apply('QuantizeLinear', {}, t0, torch.tensor(0.07), torch.tensor(0, dtype=torch.uint8))
        t1 = F.conv_transpose1d(Pair.apply('DequantizeLinear', {}, t0, torch.tensor(0.07), torch.tensor(0, dtype=torch.uint8)), Pair.apply('DequantizeLinear', {}, self.conv_transpose1d_t1_weight, self.conv_transpose1d_t1_weight_scales, self.conv_transpose1d_t1_weight_zeros), None)
        t1 = Pair.apply('QuantizeLinear', {}, t1, torch.tensor(0.08), torch.tensor(0, dtype=torch.uint8))
        return Pair.apply('DequantizeLinear', {}, t1, torch.tensor(0.08), torch.tensor(0, dtype=torch.uint8))
inputs = [(torch.tensor([[[5.39, 12.5], [4.34, 7.91]], [[13.4, 6.58], [18.8, 3.85]]]),)]
model = Model().eval()
model.conv_transpose1d_t1_weight = torch.tensor([[[73.0, 100.0]], [[169.0, 145.0]]]).to(torch.uint8)
model.conv_transpose1d_t1_weight_scales = torch.tensor(0.004).to(torch.float32)
model.conv_transpose1d_t1_weight_zeros = torch.tensor(128.0).to(torch.uint8)
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
onnx.save(model, onnx_file := tempfile.mkdtemp() + '/model.onnx')
converted = ov.convert_model(onnx_file)
run = load(converted, {'mode': 'performance'})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[0])
right = torch.tensor([[[0.0, 0.0, 0.0]], [[0.0, 0.0, 0.0]]])
torch.testing.assert_close(got, right, rtol=0, atol=9.82e-06)
