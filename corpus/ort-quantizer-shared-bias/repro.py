"""onnxruntime-quantizer: With QOperator, quantize_static raises on two convolutions with equal biases.
Seen on torch 2.13.0+cpu, onnxruntime 1.32.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import contextlib, os, sys, tempfile, types
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import contextlib
import io
import tempfile
import types
import onnx
import onnxruntime.quantization as oq
import torch
import torch.nn.functional as F
from torch import nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv3d_t2_weight = nn.Parameter(torch.ones((1, 1, 1, 1, 1)))
        self.conv3d_t2_bias = nn.Parameter(torch.ones((1,)))
        self.conv3d_t4_weight = nn.Parameter(torch.ones((1, 1, 1, 1, 1)))
        self.conv3d_t4_bias = nn.Parameter(torch.ones((1,)))
    def forward(self, t0, t3):
        t2 = F.conv3d(t0, self.conv3d_t2_weight, self.conv3d_t2_bias)
        t4 = F.conv3d(t3, self.conv3d_t4_weight, self.conv3d_t4_bias)
        return t2, t4
def quantize(model, calibration):
    feeds = iter([{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration])
    reader = types.SimpleNamespace(get_next=lambda: next(feeds, None))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        onnx.save(model, file := 'float.onnx')
        oq.quantize_static(file, file := 'small.onnx', reader, quant_format=oq.QuantFormat.QOperator, activation_type=oq.QuantType.QInt8, reduce_range=True)
        model = onnx.load(file)
    scales = [x for x in model.graph.initializer if 'scale' in x.name]
    largest = [abs(onnx.numpy_helper.to_array(x)).max() for x in scales]
    assert all(x < torch.inf for x in largest), 'a scale is infinite or NaN'
    onnx.checker.check_model(model, full_check=True)
    return model
inputs = [(torch.tensor([[[[[-1.27, 6.75]]]]]), torch.tensor([[[[[8.55, 1.51]]]]]),)]
model = Model().eval()
model.conv3d_t2_weight.data = torch.tensor([[[[[-0.12131136]]]]])
model.conv3d_t2_bias.data = torch.tensor([-3.0])
model.conv3d_t4_weight.data = torch.tensor([[[[[-0.12131136]]]]])
model.conv3d_t4_bias.data = torch.tensor([-3.0])
model.requires_grad_(False)
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0', 'input1'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, inputs)
