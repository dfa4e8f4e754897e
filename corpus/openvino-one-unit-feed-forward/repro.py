"""openvino-cpu: A feed-forward block with one hidden unit and a shortcut gives values thousands of times too large.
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
        self.linear_t2_weight = nn.Parameter(torch.ones((1, 32)))
        self.linear_t4_weight = nn.Parameter(torch.ones((32, 1)))
    def forward(self, t0):
        t2 = F.linear(t0, self.linear_t2_weight, bias=None)
        t3 = F.gelu(t2)
        t4 = F.linear(t3, self.linear_t4_weight, bias=None)
        t5 = torch.add(t4, t0)
        return t5
def quantize(model, calibration):
    nncf.disable_logging()
    model = nncf.quantize(model, nncf.Dataset([{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration]), preset=nncf.QuantizationPreset.MIXED, advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE))
    scales = [x for x in model.graph.initializer if 'scale' in x.name]
    largest = [abs(onnx.numpy_helper.to_array(x)).max() for x in scales]
    assert all(x < torch.inf for x in largest), 'a scale is infinite or NaN'
    plain = onnxruntime.SessionOptions()
    plain.intra_op_num_threads = 1
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), plain)
    session.run(None, [{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration][0])
    return model
inputs = [(torch.tensor([[-2.19, 1.81, 2.94, 2.44, 0.625, -1.69, 1.31, 2.88, 3.19, -1.5, -0.938, 0.438, 1.75, 1.0, -2.94, 2.88, -2.69, -0.0625, 2.69, -2.06, 0.688, 1.62, -0.875, -3.12, 2.06, -2.88, -2.75, -0.875, 3.0, 2.0, 1.12, -1.75]]),)]
model = Model().eval()
model.linear_t2_weight.data = torch.tensor([[0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405, 0.27684405]])
model.linear_t4_weight.data = torch.tensor([[-0.21734908], [-0.1108514], [0.09435074], [-0.04782032], [-0.0250974], [0.0719225], [0.04378734], [0.11761119], [-0.12444909], [0.03436283], [-0.02968862], [-0.0257439], [0.017946746], [0.09870243], [-0.09094248], [-0.16296948], [0.0177324], [-0.114031], [0.09549168], [-0.08729215], [0.19278844], [0.002403546], [0.03742192], [-0.09500042], [-0.0665736], [0.04637064], [-0.00992649], [-0.08208495], [0.0545952], [0.06955769], [-0.04713938], [0.06495614]])
model.requires_grad_(False)
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
onnx.save(model, onnx_file := tempfile.mkdtemp() + '/model.onnx')
converted = ov.convert_model(onnx_file)
run = load(converted, {'mode': 'performance'})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[0])
right = torch.tensor([[-2.66167, 1.560945, 3.1575902, 2.344179, 0.56184787, -1.5229352, 1.4089053, 3.1369295, 2.9154367, -1.4354013, -1.0088769, 0.38851452, 1.7974198, 1.212125, -3.1504402, 2.5077326, -2.6597226, -0.32810947, 2.9135463, -2.2518618, 1.1187562, 1.6130986, -0.78444195, -3.3309236, 1.9050885, -2.7687063, -2.770021, -1.0489906, 3.1177394, 2.1630135, 1.0070361, -1.6115208]])
torch.testing.assert_close(got, right, rtol=0, atol=4.43e-06)
