"""nncf: With 4-bit groups, compress_weights gives a Gemm's weight blocks along the wrong axis, which DequantizeLinear refuses.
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
        self.linear_t8_weight = nn.Parameter(torch.ones((1, 64)))
        self.linear_t8_bias = nn.Parameter(torch.ones((1,)))
    def forward(self, t4, t7):
        t8 = F.linear(t7, self.linear_t8_weight, bias=self.linear_t8_bias)
        return t8
def quantize(model, calibration):
    nncf.disable_logging()
    model = onnx.version_converter.convert_version(model, 21)
    model.ir_version = 10
    model = nncf.compress_weights(model, mode=nncf.CompressWeightsMode.INT4_ASYM, group_size=32, all_layers=True, advanced_parameters=nncf.AdvancedCompressionParameters(group_size_fallback_mode=nncf.GroupSizeFallbackMode.ADJUST))
    plain = onnxruntime.SessionOptions()
    plain.intra_op_num_threads = 1
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), plain)
    session.run(None, [{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration][0])
    return model
inputs = [(torch.tensor([[1.16]]), torch.tensor([[11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1, 11.1]]),)]
model = Model().eval()
model.linear_t8_weight.data = torch.tensor([[0.0, 0.0, 0.0640872, -0.0480654, -0.0160218, 0.0, -0.0160218, 0.0640872, 0.1281744, 0.1762398, 0.1281744, 0.0160218, 0.1281744, 0.0, 0.0320436, 0.160218, -0.0320436, -0.0480654, 0.0320436, 0.0961308, 0.1121526, 0.1762398, 0.0, 0.0480654, 0.1441962, -0.0160218, 0.0, 0.0160218, 0.0480654, 0.0480654, 0.0961308, -0.0480654, 0.1281744, 0.0320436, 0.0961308, 0.1441962, -0.0320436, -0.0160218, 0.0640872, 0.1121526, 0.0961308, 0.080109, 0.1762398, 0.160218, 0.1762398, 0.080109, -0.0160218, -0.0480654, -0.0480654, 0.1121526, 0.0640872, 0.1762398, 0.1121526, -0.0480654, -0.0160218, -0.0160218, 0.0961308, 0.1121526, -0.0480654, 0.1281744, -0.0480654, -0.0320436, 0.0640872, 0.0]])
model.linear_t8_bias.data = torch.tensor([1.67])
model.requires_grad_(False)
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0', 'input1'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, inputs)
