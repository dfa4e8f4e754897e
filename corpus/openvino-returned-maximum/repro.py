"""openvino-cpu: A maximum of two int8 tensors saturates, if its codes are returned and also read.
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
    def forward(context, dtype, attributes, x, *parameters):
        return x.to(dtype, copy=True)
    @staticmethod
    def symbolic(graph, dtype, attributes, *inputs):
        op = 'DequantizeLinear' if dtype.is_floating_point else 'QuantizeLinear'
        return graph.op(op, *inputs, **attributes)
class Model(nn.Module):
    def forward(self, t1, t4):
        t1 = Pair.apply(torch.int8, {}, t1, torch.tensor(0.009), torch.tensor(-128, dtype=torch.int8))
        t4 = Pair.apply(torch.int8, {}, t4, torch.tensor(0.009), torch.tensor(-128, dtype=torch.int8))
        t5 = torch.maximum(Pair.apply(torch.float32, {}, t1, torch.tensor(0.009), torch.tensor(-128, dtype=torch.int8)), Pair.apply(torch.float32, {}, t4, torch.tensor(0.009), torch.tensor(-128, dtype=torch.int8)))
        t5 = Pair.apply(torch.int8, {}, t5, torch.tensor(0.009), torch.tensor(-128, dtype=torch.int8))
        t6 = torch.sum(Pair.apply(torch.float32, {}, t5, torch.tensor(0.009), torch.tensor(-128, dtype=torch.int8)))
        t6 = Pair.apply(torch.int8, {}, t6, torch.tensor(0.1), torch.tensor(0, dtype=torch.int8))
        return t1, t5, t6
inputs = [(torch.tensor([[1.41, 1.66], [1.81, 1.3]]), torch.tensor([[1.78, 1.22], [1.75, 0.234]]),)]
model = Model().eval()
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0', 'input1'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
onnx.save(model, onnx_file := tempfile.mkdtemp() + '/model.onnx')
converted = ov.convert_model(onnx_file)
run = load(converted, {'mode': 'performance'})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[1])
right = torch.tensor([[70, 56], [73, 16]])
torch.testing.assert_close(got, right, rtol=0, atol=0)
