"""nncf: With 4-bit weights by channel, compress_weights writes types that the file's opset lacks.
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
        self.linear_t1_weight = nn.Parameter(torch.ones((2, 2)))
    def forward(self, t0):
        t1 = F.linear(t0, self.linear_t1_weight, bias=None)
        return t1
def quantize(model, calibration):
    nncf.disable_logging()
    model = nncf.compress_weights(model, mode=nncf.CompressWeightsMode.INT4_ASYM, group_size=-1, all_layers=True, advanced_parameters=nncf.AdvancedCompressionParameters(group_size_fallback_mode=nncf.GroupSizeFallbackMode.ADJUST))
    plain = onnxruntime.SessionOptions()
    plain.intra_op_num_threads = 1
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), plain)
    session.run(None, [{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration][0])
    return model
inputs = [(torch.tensor([[1.78, 2.0]]),)]
model = Model().eval()
model.linear_t1_weight.data = torch.tensor([[0.302943, 0.302943], [-0.3258084, 0.8959731]])
model.requires_grad_(False)
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, inputs)
