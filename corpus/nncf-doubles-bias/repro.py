"""nncf: With 4-bit groups, compress_weights adds a linear layer's bias twice.
Seen on torch 2.15.0, nncf 3.4.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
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
        self.linear_t1_weight = nn.Parameter(torch.ones((4, 32)))
        self.linear_t1_bias = nn.Parameter(torch.ones((4,)))
    def forward(self, t0):
        t1 = F.linear(t0, self.linear_t1_weight, bias=self.linear_t1_bias)
        t2 = F.max_pool1d(t1, kernel_size=(1,))
        t3 = F.sigmoid(t2)
        return t3
def quantize(model, calibration):
    nncf.disable_logging()
    model = nncf.compress_weights(model, mode=nncf.CompressWeightsMode.INT4_ASYM, group_size=32, all_layers=True, advanced_parameters=nncf.AdvancedCompressionParameters(group_size_fallback_mode=nncf.GroupSizeFallbackMode.ADJUST))
    plain = onnxruntime.SessionOptions()
    plain.intra_op_num_threads = 1
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), plain)
    session.run(None, [{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration][0])
    return model
inputs = [(torch.tensor([[[0.932, 0.303, -4.32, 0.744, -1.7, 2.04, -0.224, 2.3, -1.94, 2.2, 1.08, -1.63, -2.82, -0.863, 2.25, 1.49, -1.01, -2.75, 1.41, -5.25, 1.86, -2.65, -2.41, -1.51, 0.548, 0.876, 2.17, -4.46, -3.42, 2.91, -0.291, 1.57]]]),)]
model = Model().eval()
model.linear_t1_weight.data = torch.tensor([[-0.0939372, -0.0234843, 0.0234843, 0.0939372, 0.0234843, -0.0469686, -0.0704529, -0.0234843, 0.1174215, 0.0469686, 0.0, 0.0704529, 0.0, -0.0469686, 0.0704529, -0.0469686, 0.0, 0.0469686, 0.1174215, 0.0234843, 0.0234843, -0.0469686, -0.0469686, 0.0469686, -0.0469686, 0.1409058, 0.0, -0.0704529, 0.0469686, 0.0234843, -0.0469686, 0.0234843], [-0.0267929, 0.0267929, 0.0803787, 0.1071716, 0.0267929, 0.0535858, 0.0267929, -0.1607574, 0.0535858, -0.1339645, 0.0, -0.0267929, 0.0267929, 0.0, 0.0535858, 0.0267929, 0.0, -0.0803787, 0.0535858, 0.0803787, 0.0267929, 0.0267929, 0.0, -0.0535858, -0.1071716, 0.0803787, -0.0535858, 0.0535858, -0.0267929, -0.0535858, 0.0267929, -0.0535858], [-0.0766856, -0.0766856, -0.0766856, 0.0383428, 0.1150284, 0.1533712, -0.0766856, -0.1150284, -0.1150284, -0.191714, 0.0766856, -0.0383428, -0.0383428, 0.1150284, 0.1533712, -0.0766856, -0.0383428, 0.1150284, 0.0, -0.0383428, 0.0766856, -0.0766856, 0.0383428, -0.0766856, 0.0383428, 0.0766856, -0.191714, -0.1150284, 0.0383428, -0.0383428, -0.1150284, -0.0766856], [0.175868, -0.0351736, 0.0, 0.0, -0.0351736, -0.0351736, 0.0703472, -0.0351736, -0.0351736, -0.1055208, 0.0351736, 0.2462152, 0.0, 0.0351736, 0.0351736, 0.0703472, -0.1055208, -0.0351736, 0.0703472, 0.1055208, 0.1055208, 0.0351736, -0.1055208, 0.0, 0.0, 0.0351736, 0.0, 0.175868, 0.0703472, 0.0351736, 0.0703472, 0.0]])
model.linear_t1_bias.data = torch.tensor([-0.677, -0.579, -1.42, 4.09])
model.requires_grad_(False)
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
onnx.save(model, onnx_file := tempfile.mkdtemp() + '/model.onnx')
converted = ov.convert_model(onnx_file)
run = load(converted, {'mode': 'performance', 'threads': '3'})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[0])
right = torch.tensor([[[0.3557753, 0.11806676, 0.2788706, 0.9504803]]])
torch.testing.assert_close(got[0, 0, 3], right[0, 0, 3], rtol=0, atol=0.0197)
