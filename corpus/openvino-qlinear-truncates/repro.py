"""openvino-cpu: QLinearAdd and QLinearMul truncate their result, and wrap it around in place of saturating.
Seen on torch 2.15.0, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile, types
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import io
import tempfile
import types
import onnx
import onnxruntime.quantization as oq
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
class Model(nn.Module):
    def forward(self, t0, t1):
        t2 = torch.mul(t0, t1)
        return t2
def quantize(model, calibration):
    feeds = iter([{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration])
    reader = types.SimpleNamespace(get_next=lambda: next(feeds, None))
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, file := folder + '/float.onnx')
        oq.quantize_static(file, file := folder + '/small.onnx', reader, quant_format=oq.QuantFormat.QOperator, activation_type=oq.QuantType.QInt8, reduce_range=True)
        model = onnx.load(file)
    scales = [x for x in model.graph.initializer if 'scale' in x.name]
    largest = [abs(onnx.numpy_helper.to_array(x)).max() for x in scales]
    assert all(x < torch.inf for x in largest), 'a scale is infinite or NaN'
    onnx.checker.check_model(model, full_check=True)
    return model
t0 = torch.tensor([[[632.0, 80.0]], [[176.0, 876.0]], [[496.0, 916.0]], [[664.0, 668.0]], [[400.0, 756.0]], [[544.0, 44.0]], [[984.0, 468.0]], [[252.0, 912.0]], [[572.0, 660.0]], [[788.0, 952.0]], [[88.0, 84.0]], [[952.0, 956.0]]])
t1 = torch.tensor([[[-463.0, -463.0]], [[154.0, 154.0]], [[-367.0, -367.0]], [[154.0, 154.0]], [[-38.6, -38.6]], [[-67.6, -67.6]], [[-57.9, -57.9]], [[-125.0, -125.0]], [[-145.0, -145.0]], [[492.0, 492.0]], [[386.0, 386.0]], [[-405.0, -405.0]]])
inputs = [(x0.clone(), x1.clone(),) for x0, x1 in zip(t0, t1)]
t0 = torch.tensor([[[633.0, 81.0]], [[177.0, 875.0]], [[494.0, 918.0]], [[663.0, 668.0]], [[402.0, 758.0]], [[546.0, 43.9]]])
t1 = torch.tensor([[[-462.0, -462.0]], [[152.0, 152.0]], [[-367.0, -367.0]], [[151.0, 151.0]], [[-40.3, -40.3]], [[-64.3, -64.3]]])
calibration = [(x0.clone(), x1.clone(),) for x0, x1 in zip(t0, t1)]
model = Model().eval()
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0', 'input1'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
model = quantize(model, calibration)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
onnx.save(model, onnx_file := tempfile.mkdtemp() + '/model.onnx')
converted = ov.convert_model(onnx_file)
run = load(converted, {'mode': 'performance'})
got = torch.tensor([run(*(x.numpy() for x in args)) for args in inputs][0][0])
right = torch.tensor([[-293000.22, -36855.375]])
torch.testing.assert_close(got, right, rtol=0, atol=0.228)
