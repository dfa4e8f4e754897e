"""nncf: compress_weights leaves the zero points of MatMulNBits unpacked, which onnxruntime refuses.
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
        self.linear_t1_weight = nn.Parameter(torch.ones((1, 64)))
    def forward(self, t0):
        t1 = F.linear(t0, self.linear_t1_weight, bias=None)
        return t1
def quantize(model, calibration):
    nncf.disable_logging()
    model = nncf.compress_weights(model, mode=nncf.CompressWeightsMode.INT4_ASYM, group_size=32, all_layers=True, advanced_parameters=nncf.AdvancedCompressionParameters(group_size_fallback_mode=nncf.GroupSizeFallbackMode.ADJUST))
    plain = onnxruntime.SessionOptions()
    plain.intra_op_num_threads = 1
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), plain)
    session.run(None, [{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration][0])
    return model
inputs = [(torch.tensor([[2.47, 2.19, 1.34, 1.25, 0.656, 1.21, 0.775, 1.37, 3.26, 1.4, 0.835, 0.188, 0.77, 1.25, 1.9, 3.34, 0.87, 1.07, 3.06, 0.699, 1.58, 1.58, 2.8, 3.62, 0.36, 0.391, 2.85, 1.19, 2.32, 1.4, 2.34, 2.64, 2.27, 0.329, 0.715, 3.08, 2.9, 0.137, 2.52, 3.34, 0.307, 1.02, 2.05, 1.48, 3.37, 3.47, 0.778, 0.651, 3.38, 1.82, 1.63, 2.31, 1.98, 0.755, 3.37, 0.304, 0.418, 1.68, 0.696, 3.13, 1.22, 0.274, 0.772, 0.612]]),)]
model = Model().eval()
model.linear_t1_weight.data = torch.tensor([[0.04403, -0.0110075, 0.0550375, -0.04403, -0.0110075, -0.04403, -0.0550375, -0.0110075, 0.0330225, -0.022015, 0.0110075, -0.04403, 0.0330225, -0.04403, 0.0330225, 0.0110075, -0.022015, -0.022015, -0.0550375, 0.0110075, -0.0330225, 0.0, 0.0110075, -0.022015, -0.0330225, 0.066045, -0.0110075, 0.0, -0.022015, 0.022015, 0.04403, -0.0330225, -0.022015, 0.022015, 0.0110075, -0.0110075, 0.0330225, 0.022015, -0.0110075, -0.0110075, -0.0550375, -0.0330225, 0.0110075, 0.022015, 0.0110075, 0.022015, -0.0330225, -0.0110075, -0.022015, 0.0330225, 0.022015, 0.0110075, 0.022015, -0.0110075, 0.0770525, 0.0550375, -0.0550375, 0.022015, -0.0550375, 0.0330225, 0.0110075, 0.0550375, 0.0330225, 0.022015]])
model.requires_grad_(False)
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, inputs)
