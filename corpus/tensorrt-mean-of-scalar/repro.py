"""tensorrt-parser: The parser refuses the mean of a 0-D tensor.
Seen on torch 2.13.0+cpu, tensorrt-rtx-cu13-bindings 1.7.1.116. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import contextlib, os, sys, tempfile, types
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import contextlib
import io
import tempfile
import types
import onnx
import onnxruntime
import onnxruntime.quantization as oq
import torch
import torch.nn.functional as F
from torch import nn
import pathlib
import tensorrt_rtx_bindings as trt
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('batch_norm_t11_running_mean', torch.ones((2,), dtype=torch.float32))
        self.register_buffer('batch_norm_t11_running_var', torch.ones((2,), dtype=torch.float32))
    def forward(self, t9, t8):
        t10 = torch.mean(t9)
        t11 = F.batch_norm(t8, self.batch_norm_t11_running_mean, self.batch_norm_t11_running_var, None, None)
        return t10, t11
def quantize(model, calibration):
    feeds = iter([{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration])
    reader = types.SimpleNamespace(get_next=lambda: next(feeds, None))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        onnx.save(model, file := 'float.onnx')
        oq.quantize_static(file, file := 'small.onnx', reader, activation_type=oq.QuantType.QInt8, extra_options={'ActivationSymmetric': True, 'QuantizeBias': False}, reduce_range=True)
        model = onnx.load(file)
    scales = [x for x in model.graph.initializer if 'scale' in x.name]
    largest = [abs(onnx.numpy_helper.to_array(x)).max() for x in scales]
    assert all(x < torch.inf for x in largest), 'a scale is infinite or NaN'
    onnx.checker.check_model(model, full_check=True)
    return model
inputs = [(torch.tensor(0.44), torch.tensor([[[0.717], [0.298]]]),)]
model = Model().eval()
model.batch_norm_t11_running_mean = torch.tensor([0.00927, -0.0779])
model.batch_norm_t11_running_var = torch.tensor([0.712, 0.963])
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0', 'input1'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
onnx.save(model, onnx_file := tempfile.mkdtemp() + '/model.onnx')
folder = tempfile.mkdtemp()
qdq_file = onnx_file
builder = trt.Builder(logger := trt.Logger(trt.Logger.ERROR))
parser = trt.OnnxParser(network := builder.create_network(), logger)
is_parsed = parser.parse_from_file(qdq_file)
onnx.checker.check_model(qdq_file, full_check=True)
onnxruntime.InferenceSession(qdq_file)
if not is_parsed: raise ValueError(f'{parser.get_error(0).code().name}: {parser.get_error(0).desc()}')
