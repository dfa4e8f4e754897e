"""onnxruntime-quantizer: quant_pre_process cannot infer the shape of a sum with a resized tensor whose batch is dynamic.
Seen on torch 2.13.0+cpu, onnxruntime 1.32.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import io
import itertools
import tempfile
import onnx
import onnxruntime.quantization as oq
import torch
import torch.nn.functional as F
from torch import nn
class Model(nn.Module):
    def forward(self, t1, t3):
        t2 = F.interpolate(t1, scale_factor=2.0)
        t4 = torch.add(t2, t3)
        return t4
def quantize(model, calibration):
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, file := folder + '/float.onnx')
        oq.quant_pre_process(file, file := folder + '/prepared.onnx')
        oq.quantize_dynamic(file, file := folder + '/small.onnx', reduce_range=True)
        model = onnx.load(file)
    scales = [x for x in model.graph.initializer if 'scale' in x.name]
    largest = [abs(onnx.numpy_helper.to_array(x)).max() for x in scales]
    assert all(x < torch.inf for x in largest), 'a scale is infinite or NaN'
    onnx.checker.check_model(model, full_check=True)
    return model
t1 = torch.tensor([-0.0586, -0.227, 0.117, 0.0312, -0.00781, -0.0586, -0.0625])[torch.arange(264) % 7].reshape((1, 4, 1, 2, 33))
t3 = torch.tensor([0.677, -0.333, 0.521, -0.761, -0.208, -0.625, -0.667])[torch.arange(1056) % 7].reshape((1, 4, 1, 4, 66))
inputs = [(x1[:n].clone(), x3[:n].clone(),) for x1, x3, n in zip(t1, t3, itertools.cycle([3, 2, 4]))]
model = Model().eval()
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0', 'input1'], dynamic_axes={'input0': {0: 'batch'}, 'input1': {0: 'batch'}}, opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, inputs)
