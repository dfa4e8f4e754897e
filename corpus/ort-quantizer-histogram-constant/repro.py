"""onnxruntime-quantizer: The histogram calibrators raise on a tensor whose values are nearly all equal.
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
from torch import nn
class Model(nn.Module):
    def forward(self, t6, t3):
        t7 = torch.mul(t6, t3)
        return t7
def quantize(model, calibration):
    feeds = iter([{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration])
    reader = types.SimpleNamespace(get_next=lambda: next(feeds, None))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        onnx.save(model, file := 'float.onnx')
        oq.quantize_static(file, file := 'small.onnx', reader, activation_type=oq.QuantType.QInt8, calibrate_method=oq.CalibrationMethod.Percentile, reduce_range=True)
        model = onnx.load(file)
    scales = [x for x in model.graph.initializer if 'scale' in x.name]
    largest = [abs(onnx.numpy_helper.to_array(x)).max() for x in scales]
    assert all(x < torch.inf for x in largest), 'a scale is infinite or NaN'
    onnx.checker.check_model(model, full_check=True)
    return model
inputs = [(torch.tensor([[[[0.5019597]], [[0.5019597]]]]), torch.tensor([[[[2.3020217]], [[0.6296128]]]]),)]
t6 = torch.tensor([[[[[0.5000003]], [[0.50000024]]]], [[[[0.5000003]], [[0.50000024]]]], [[[[0.5000003]], [[0.50000024]]]], [[[[0.5000003]], [[0.50000024]]]], [[[[0.5000003]], [[0.50000024]]]], [[[[0.5000003]], [[0.50000024]]]]])
t3 = torch.tensor([[[[[2.3034012]], [[0.63817555]]]], [[[[2.6911047]], [[1.894043]]]], [[[[0.57134664]], [[1.2704986]]]], [[[[1.1719896]], [[3.001194]]]], [[[[2.2361853]], [[1.0371172]]]], [[[[0.09988774]], [[3.237379]]]]])
calibration = [(x6.clone(), x3.clone(),) for x6, x3 in zip(t6, t3)]
model = Model().eval()
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0', 'input1'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, calibration)
