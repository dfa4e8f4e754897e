"""nncf: compress_weights writes scales that DequantizeLinear does not take, for a weight of three axes or more.
Seen on torch 2.15.0, nncf 3.4.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import io
import nncf
import onnx
import onnxruntime
import torch
from torch import nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.constant_t9 = nn.Parameter(torch.ones((1, 2, 2)))
    def forward(self, t8):
        t9 = self.constant_t9
        t10 = torch.bmm(t8, t9)
        return t10
def quantize(model, calibration):
    nncf.disable_logging()
    model = nncf.compress_weights(model, mode=nncf.CompressWeightsMode.INT8_ASYM)
    plain = onnxruntime.SessionOptions()
    plain.intra_op_num_threads = 1
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), plain)
    session.run(None, [{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration][0])
    return model
inputs = [(torch.tensor([[[2.31, -9.37], [80.2, 9.97]]]),)]
model = Model().eval()
model.constant_t9.data = torch.tensor([[[-2.22, -1.16], [3.69, -1.11]]])
model.requires_grad_(False)
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, inputs)
