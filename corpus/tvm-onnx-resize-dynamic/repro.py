"""tvm-frontend: from_onnx raises AttributeError on a Resize to sizes of which one is dynamic.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import contextlib, os, sys, tempfile, types
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import contextlib
import io
import itertools
import tempfile
import types
import onnx
import onnxruntime.quantization as oq
import torch
import torch.nn.functional as F
from torch import nn
from tvm.relax.frontend.onnx import from_onnx
class Model(nn.Module):
    def forward(self, t3, t1, t5):
        t4 = F.interpolate(t3, size=(1,))
        t6 = torch.matmul(t1, t5)
        return t4, t6
def quantize(model, calibration):
    feeds = iter([{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration])
    reader = types.SimpleNamespace(get_next=lambda: next(feeds, None))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        onnx.save(model, file := 'float.onnx')
        oq.quantize_static(file, file := 'small.onnx', reader, activation_type=oq.QuantType.QInt8, reduce_range=True)
        model = onnx.load(file)
    scales = [x for x in model.graph.initializer if 'scale' in x.name]
    largest = [abs(onnx.numpy_helper.to_array(x)).max() for x in scales]
    assert all(x < torch.inf for x in largest), 'a scale is infinite or NaN'
    onnx.checker.check_model(model, full_check=True)
    return model
t3 = torch.tensor([[[[0.0], [0.0], [0.764], [0.78]]]])
t1 = torch.tensor([[[0.95]]])
t5 = torch.tensor([[[-0.0124]]])
inputs = [(x3[:, :4 - cut].clone(), x1.clone(), x5.clone(),) for x3, x1, x5, cut in zip(t3, t1, t5, itertools.cycle([3, 1, 0]))]
model = Model().eval()
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0', 'input1', 'input2'], dynamic_axes={'input0': {1: 'length1_4'}, 'input1': {}, 'input2': {}}, opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
onnx.save(model, onnx_file := tempfile.mkdtemp() + '/model.onnx')
module = from_onnx(file := onnx.load(onnx_file))
