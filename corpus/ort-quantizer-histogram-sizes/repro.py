"""onnxruntime-quantizer: The histogram calibrators raise on calibration batches of different sizes.
Seen on torch 2.13.0+cpu, onnxruntime 1.32.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile, types
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import io
import itertools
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
        self.linear_t1_weight = nn.Parameter(torch.ones((1, 1)))
    def forward(self, t0):
        t1 = F.linear(t0, self.linear_t1_weight, bias=None)
        return t1
def quantize(model, calibration):
    feeds = iter([{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration])
    reader = types.SimpleNamespace(get_next=lambda: next(feeds, None))
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, file := folder + '/float.onnx')
        oq.quantize_static(file, file := folder + '/small.onnx', reader, activation_type=oq.QuantType.QInt8, calibrate_method=oq.CalibrationMethod.Percentile, reduce_range=True)
        model = onnx.load(file)
    scales = [x for x in model.graph.initializer if 'scale' in x.name]
    largest = [abs(onnx.numpy_helper.to_array(x)).max() for x in scales]
    assert all(x < torch.inf for x in largest), 'a scale is infinite or NaN'
    onnx.checker.check_model(model, full_check=True)
    return model
t0 = torch.tensor([[[0.27], [-0.92], [0.63], [0.21], [0.09], [0.63], [0.71], [0.46], [0.73], [-0.4]]])
inputs = [(x0[:n].clone(),) for x0, n in zip(t0, itertools.cycle([5, 1, 10]))]
t0 = torch.tensor([[[0.27], [-0.92], [0.63], [0.21], [0.09], [0.63], [0.71], [0.46], [0.73], [-0.4]], [[-0.94], [0.34], [0.23], [0.99], [0.37], [0.38], [-0.73], [0.05], [-0.03], [0.87]], [[0.14], [0.19], [-0.22], [-0.55], [-0.83], [0.57], [0.75], [-0.33], [-0.1], [-0.54]], [[-0.19], [-0.82], [-0.4], [-0.6], [-0.27], [0.26], [-0.12], [-0.0], [0.24], [0.9]], [[0.52], [0.06], [-0.17], [0.42], [-0.77], [0.85], [-0.97], [0.96], [-0.7], [0.78]], [[-0.04], [0.6], [-0.47], [-0.11], [-0.92], [0.23], [0.44], [0.52], [0.86], [0.68]], [[-0.31], [0.93], [-0.48], [0.78], [-0.75], [0.17], [0.62], [-0.42], [0.64], [0.92]], [[0.11], [0.7], [-0.19], [-0.91], [-0.17], [-0.98], [-0.84], [-0.45], [0.89], [0.73]], [[-0.24], [-0.02], [0.55], [-0.46], [0.76], [-0.31], [-0.37], [0.76], [0.34], [0.85]], [[0.72], [-0.72], [0.43], [-0.21], [0.12], [-0.61], [0.05], [0.96], [-0.99], [0.96]], [[-0.36], [0.35], [0.16], [0.92], [-0.0], [-0.65], [-0.87], [-0.82], [0.75], [0.83]], [[0.83], [-0.85], [0.74], [-0.01], [0.35], [0.42], [0.01], [-0.81], [-0.61], [-0.02]], [[-0.63], [0.6], [0.63], [0.31], [-0.87], [-0.24], [0.99], [-0.03], [0.76], [0.42]], [[0.6], [0.59], [-0.28], [0.08], [-0.19], [0.49], [-0.72], [0.64], [0.69], [0.96]], [[0.01], [0.83], [0.73], [-0.41], [0.14], [-0.22], [-0.05], [-0.15], [-0.75], [0.37]], [[0.79], [-0.92], [0.14], [0.06], [0.99], [-0.66], [0.51], [0.18], [0.45], [-0.62]], [[0.13], [0.8], [0.39], [-0.65], [-0.27], [0.89], [0.02], [-0.67], [0.58], [-0.56]], [[-0.98], [0.43], [0.22], [-0.51], [-0.21], [0.85], [0.18], [-0.73], [0.43], [-0.32]], [[0.64], [-0.05], [-0.85], [0.16], [0.95], [-0.1], [-0.54], [0.29], [-0.83], [0.04]], [[-0.92], [0.89], [0.7], [-0.22], [0.65], [0.67], [0.38], [0.65], [0.5], [-0.15]], [[-0.6], [-0.81], [-0.35], [-0.47], [-0.65], [0.92], [0.96], [0.97], [0.56], [0.26]], [[0.06], [0.56], [0.15], [0.34], [-0.78], [-0.17], [0.39], [0.47], [-0.07], [-0.54]], [[0.39], [0.94], [0.06], [-0.03], [-0.48], [0.42], [0.36], [0.15], [0.87], [-0.67]], [[0.79], [-0.6], [0.58], [-0.62], [0.01], [-0.57], [0.1], [-0.87], [0.64], [-0.41]], [[-0.28], [0.06], [0.27], [0.12], [0.25], [-0.32], [0.09], [0.22], [0.13], [-0.14]], [[-0.84], [0.88], [-0.98], [-0.63], [0.8], [0.21], [0.67], [-0.5], [-0.12], [0.0]], [[-0.41], [-0.71], [-0.13], [0.23], [0.43], [1.0], [0.66], [-0.7], [-0.14], [-0.61]], [[0.74], [0.02], [0.44], [-0.44], [0.14], [-0.1], [-0.39], [0.3], [0.72], [0.35]], [[0.26], [-0.66], [-0.76], [0.07], [0.61], [-0.25], [-0.57], [-0.55], [0.85], [-0.23]], [[0.33], [-0.83], [0.47], [0.18], [-0.83], [0.86], [0.79], [0.51], [0.42], [0.78]], [[-0.99], [0.35], [0.37], [-0.77], [-0.99], [-0.16], [-0.76], [0.25], [0.42], [-0.71]], [[0.34], [-0.73], [0.5], [0.38], [0.83], [-0.45], [-0.95], [-0.52], [0.05], [-0.55]]])
calibration = [(x0[:n].clone(),) for x0, n in zip(t0, itertools.cycle([5, 1, 10]))]
model = Model().eval()
model.linear_t1_weight.data = torch.tensor([[0.5]])
model.requires_grad_(False)
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0'], dynamic_axes={'input0': {0: 'batch'}}, opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, calibration)
