"""openvino-cpu: A scale of the shape [1] gives a scalar that shape too.
Seen on torch 2.15.0, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import io
import tempfile
import onnx
import torch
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
    def forward(self, t2):
        t3 = t2
        t3 = Pair.apply('QuantizeLinear', {}, t3, torch.tensor([0.04]), torch.tensor([0], dtype=torch.uint8))
        return Pair.apply('DequantizeLinear', {}, t3, torch.tensor([0.04]), torch.tensor([0], dtype=torch.uint8))
inputs = [(torch.tensor(-1.69),)]
model = Model().eval()
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
onnx.save(model, onnx_file := tempfile.mkdtemp() + '/model.onnx')
converted = ov.convert_model(onnx_file)
run = load(converted, {'mode': 'performance'})
got = run(*(x.numpy() for x in inputs[0]))[0]
assert (got.shape, got.dtype.name) == ((), 'float32'), got
