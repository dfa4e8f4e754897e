"""nncf: Bias correction raises on a linear layer after a transpose.
Seen on torch 2.15.0, nncf 3.4.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import io
import nncf
import onnx
import onnxruntime
import torch
import torch.nn.functional as F
from torch import nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t5_weight = nn.Parameter(torch.ones((2, 4)))
        self.linear_t5_bias = nn.Parameter(torch.ones((2,)))
    def forward(self, t3):
        t4 = torch.transpose(t3, dim0=1, dim1=-2)
        t5 = F.linear(t4, self.linear_t5_weight, bias=self.linear_t5_bias)
        return t5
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
inputs = [(torch.tensor([[0.137, 0.0764], [-0.672, 0.397], [-0.0764, 0.153], [-0.0306, -0.428]]),)]
model = Model().eval()
model.linear_t5_weight.data = torch.tensor([[0.20017087, 0.16442607, 0.18944743, 0.0], [0.05964456, 0.15408178, 0.21372634, 0.23360786]])
model.linear_t5_bias.data = torch.tensor([0.0931, -0.138])
model.requires_grad_(False)
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, inputs)
