"""nncf: With fast_bias_correction=False, quantize raises on a model with two separate branches.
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
        self.conv2d_t1_weight = nn.Parameter(torch.ones((1, 1, 1, 2)))
        self.conv2d_t1_bias = nn.Parameter(torch.ones((1,)))
        self.linear_t4_weight = nn.Parameter(torch.ones((1, 2)))
    def forward(self, t0, t3):
        t1 = F.conv2d(t0, self.conv2d_t1_weight, self.conv2d_t1_bias)
        t4 = F.linear(t3, self.linear_t4_weight, bias=None)
        return t1, t4
def quantize(model, calibration):
    nncf.disable_logging()
    model = nncf.quantize(model, nncf.Dataset([{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration]), preset=nncf.QuantizationPreset.MIXED, fast_bias_correction=False, advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE, weights_quantization_params=nncf.quantization.advanced_parameters.QuantizationParameters(per_channel=False)))
    scales = [x for x in model.graph.initializer if 'scale' in x.name]
    largest = [abs(onnx.numpy_helper.to_array(x)).max() for x in scales]
    assert all(x < torch.inf for x in largest), 'a scale is infinite or NaN'
    plain = onnxruntime.SessionOptions()
    plain.intra_op_num_threads = 1
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), plain)
    session.run(None, [{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration][0])
    return model
inputs = [(torch.tensor([[[[1.22, 0.547]]]]), torch.tensor([[[[0.154, 0.744]]]]),)]
model = Model().eval()
model.conv2d_t1_weight.data = torch.tensor([[[[0.0, 0.0728615]]]])
model.conv2d_t1_bias.data = torch.tensor([0.265])
model.linear_t4_weight.data = torch.tensor([[0.062011685, 0.062011685]])
model.requires_grad_(False)
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0', 'input1'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, inputs)
