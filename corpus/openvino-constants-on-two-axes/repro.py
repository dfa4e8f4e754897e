"""openvino-cpu: A product and a difference with constants along different axes give wrong values.
Seen on torch 2.15.0, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import io
import tempfile
import nncf
import onnx
import onnxruntime
import torch
import torch.nn.functional as F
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
    def __init__(self):
        super().__init__()
        self.constant_t3 = nn.Parameter(torch.ones((1, 2, 1, 1)))
        self.constant_t5 = nn.Parameter(torch.ones((2,)))
        self.conv2d_t1_weight = nn.Parameter(torch.ones((1, 2, 1, 1)))
    def forward(self, t0, t2):
        t3 = self.constant_t3
        t5 = self.constant_t5
        t1 = F.conv2d(t0, self.conv2d_t1_weight, None)
        t4 = torch.mul(t2, t3)
        t6 = torch.sub(t4, t5)
        return t1, t6
def quantize(model, calibration):
    nncf.disable_logging()
    model = nncf.quantize(model, nncf.Dataset([{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration]), preset=nncf.QuantizationPreset.MIXED, advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE, weights_quantization_params=nncf.quantization.advanced_parameters.QuantizationParameters(per_channel=False)))
    scales = [x for x in model.graph.initializer if 'scale' in x.name]
    largest = [abs(onnx.numpy_helper.to_array(x)).max() for x in scales]
    assert all(x < torch.inf for x in largest), 'a scale is infinite or NaN'
    plain = onnxruntime.SessionOptions()
    plain.intra_op_num_threads = 1
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), plain)
    session.run(None, [{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration][0])
    return model
inputs = [(torch.tensor([[[-1.63, 12.0]], [[15.0, 0.445]]]), torch.tensor([[[[-0.67, -8.7]], [[-8.97, 5.49]]]]),)]
model = Model().eval()
model.constant_t3.data = torch.tensor([[[[-0.567]], [[-0.648]]]])
model.constant_t5.data = torch.tensor([-2.7, -4.3])
model.conv2d_t1_weight.data = torch.tensor([[[[0.1484375]], [[-0.2109375]]]])
model.requires_grad_(False)
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0', 'input1'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
onnx.save(model, onnx_file := tempfile.mkdtemp() + '/model.onnx')
converted = ov.convert_model(onnx_file)
run = load(converted, {'mode': 'performance'})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[1])
right = torch.tensor([[[[3.07989, 9.2329]], [[8.51256, 0.7424803]]]])
torch.testing.assert_close(got, right, rtol=0, atol=3.8e-06)
