"""onnxruntime-quantizer: With QOperator, quantize_static raises if a Gemm that it leaves in float shares its input.
Seen on torch 2.13.0+cpu, onnxruntime 1.32.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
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
class Model(nn.Module):
    def forward(self, t4, t6, t5):
        t7 = torch.addmm(t6, t4, t5)
        t9 = torch.mul(t4, -3.35)
        return t7, t9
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
inputs = [(torch.tensor([[1.47, 0.118], [3.55, 0.142]]), torch.tensor([2.65, 6.31]), torch.tensor([[-8.0, -1.0], [-5.5, 8.5]]),)]
model = Model().eval()
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0', 'input1', 'input2'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, inputs)
