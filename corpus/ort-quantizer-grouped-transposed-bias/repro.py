"""onnxruntime-quantizer: With per_channel, quantize_static raises on a grouped transposed convolution with a bias.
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
import torch.nn.functional as F
from torch import nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv_transpose1d_t7_weight = nn.Parameter(torch.ones((2, 2, 2)))
        self.conv_transpose1d_t7_bias = nn.Parameter(torch.ones((4,)))
    def forward(self, t6):
        t7 = F.conv_transpose1d(t6, self.conv_transpose1d_t7_weight, self.conv_transpose1d_t7_bias, groups=2)
        return t7
def quantize(model, calibration):
    feeds = iter([{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration])
    reader = types.SimpleNamespace(get_next=lambda: next(feeds, None))
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, file := folder + '/float.onnx')
        oq.quantize_static(file, file := folder + '/small.onnx', reader, activation_type=oq.QuantType.QInt8, per_channel=True, reduce_range=True)
        model = onnx.load(file)
    scales = [x for x in model.graph.initializer if 'scale' in x.name]
    largest = [abs(onnx.numpy_helper.to_array(x)).max() for x in scales]
    assert all(x < torch.inf for x in largest), 'a scale is infinite or NaN'
    onnx.checker.check_model(model, full_check=True)
    return model
inputs = [(torch.tensor([[[0.12, 0.12], [1.02, 1.02]], [[0.12, 0.12], [1.02, 1.02]]]),)]
model = Model().eval()
model.conv_transpose1d_t7_weight.data = torch.tensor([[[-0.3363329, 0.16816644], [-0.0, -0.0]], [[-0.12145354, -0.38771707], [-0.67624235, -0.0]]])
model.conv_transpose1d_t7_bias.data = torch.tensor([-0.424, -1.4, 0.119, -2.16])
model.requires_grad_(False)
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, inputs)
