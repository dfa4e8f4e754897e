"""openvino-cpu: With a dynamic batch, a quantized matmul that is returned and also indexed is returned at a wrong scale.
Seen on torch 2.15.0, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import io
import itertools
import tempfile
import nncf
import onnx
import onnxruntime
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
    def forward(self, t4, t3):
        t5 = torch.matmul(t4, t3)
        t6 = torch.select(t5, dim=3, index=-2)
        return t5, t6
def quantize(model, calibration):
    nncf.disable_logging()
    model = nncf.quantize(model, nncf.Dataset([{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration]), preset=nncf.QuantizationPreset.PERFORMANCE, advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE, weights_quantization_params=nncf.quantization.advanced_parameters.QuantizationParameters(per_channel=False)))
    scales = [x for x in model.graph.initializer if 'scale' in x.name]
    largest = [abs(onnx.numpy_helper.to_array(x)).max() for x in scales]
    assert all(x < torch.inf for x in largest), 'a scale is infinite or NaN'
    plain = onnxruntime.SessionOptions()
    plain.intra_op_num_threads = 1
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), plain)
    session.run(None, [{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration][0])
    return model
t4 = torch.tensor([[[[[2.05, -1.63], [3.63, 0.473]]], [[[1.26, 0.21], [2.26, 1.74]]], [[[-0.315, -1.42], [1.63, 2.37]]]]])
t3 = torch.tensor([[[[[2.05, -3.05], [-1.63, -0.0526]]], [[[1.26, -2.58], [0.21, -1.05]]], [[[-0.315, 2.42], [-1.42, -3.73]]]]])
inputs = [(x4[:n].clone(), x3[:n].clone(),) for x4, x3, n in zip(t4, t3, itertools.cycle([2, 1, 3]))]
model = Model().eval()
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0', 'input1'], dynamic_axes={'input0': {0: 'batch'}, 'input1': {0: 'batch'}}, opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
onnx.save(model, onnx_file := tempfile.mkdtemp() + '/model.onnx')
converted = ov.convert_model(onnx_file)
run = load(converted, {'mode': 'performance'})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[0])
right = torch.tensor([[[[6.8615985, -6.198503], [6.6165414, -11.094839]]], [[[1.6138072, -3.4431548], [3.1967254, -7.6448207]]]])
torch.testing.assert_close(got, right, rtol=0, atol=3.01e-05)
