"""nncf: quantize raises on a tensor that is returned and read twice.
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
    def forward(self, t8):
        t13 = torch.bmm(t8, t8)
        return t8, t13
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
inputs = [(torch.tensor([[[4.95, 1.03], [7.02, 2.89]], [[5.99, 3.1], [8.88, 5.78]]]),)]
model = Model().eval()
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, inputs)
