"""openvino-frontend: QLinearConv with a scale for each channel fails to import.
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
import torch.nn.functional as F
from torch import nn
import openvino as ov
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1d_t1_weight = nn.Parameter(torch.ones((2, 5, 1)))
    def forward(self, t0):
        t1 = F.conv1d(t0, self.conv1d_t1_weight, None)
        return t1
def quantize(model, calibration):
    feeds = iter([{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration])
    reader = types.SimpleNamespace(get_next=lambda: next(feeds, None))
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, file := folder + '/float.onnx')
        oq.quantize_static(file, file := folder + '/small.onnx', reader, quant_format=oq.QuantFormat.QOperator, activation_type=oq.QuantType.QInt8, per_channel=True, reduce_range=True)
        model = onnx.load(file)
    scales = [x for x in model.graph.initializer if 'scale' in x.name]
    largest = [abs(onnx.numpy_helper.to_array(x)).max() for x in scales]
    assert all(x < torch.inf for x in largest), 'a scale is infinite or NaN'
    onnx.checker.check_model(model, full_check=True)
    return model
inputs = [(torch.tensor([[[1.95, 7.28], [1.07, 3.8], [4.41, 0.742], [4.5, 1.67], [0.464, 1.07]]]),)]
model = Model().eval()
model.conv1d_t1_weight.data = torch.tensor([[[0.0319377], [-0.0532295], [-0.212918], [0.319377], [-0.1703344]], [[0.0212918], [-0.4897114], [-0.3513147], [-0.4471278], [0.2342098]]])
model.requires_grad_(False)
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
onnx.save(model, onnx_file := tempfile.mkdtemp() + '/model.onnx')
converted = ov.convert_model(onnx_file)
