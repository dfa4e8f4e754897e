"""openvino-cpu: From opset 22, a max pool with ceil_mode keeps a last window that starts in the padding.
Seen on torch 2.15.0, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import tempfile
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._pytree import tree_leaves
arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy() for x in tree_leaves(tree)]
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
    def forward(self, t11):
        t11 = (t11 / 4.0).clamp(-448, 448).to(torch.float8_e4m3fn)
        t12 = F.max_pool2d((t11.float() * 4.0), kernel_size=(4, 4), padding=2, ceil_mode=True)
        t12 = (t12 / 4.0).clamp(-448, 448).to(torch.float8_e4m3fn)
        return (t12.float() * 4.0)
inputs = [(torch.tensor([[[[1.88, 1.88]], [[3.5, 3.5]]], [[[1.88, 1.88]], [[2.75, 2.75]]]]),)]
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, inputs[0]), (), onnx_file := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], opset_version=22)
converted = ov.convert_model(onnx_file)
run = load(converted, {'mode': 'performance'})
got, right = run(*(x.numpy() for x in inputs[0])), arrays(model(*inputs[0]))
assert isinstance(got, (list, tuple))
assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in right], (got, right)
