"""openvino-cpu: Quantized attention whose mask has fewer axes than its scores gives wrong values.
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
    def forward(self, t3, t5, t11, t8):
        t6 = torch.matmul(t3, t5)
        t7 = torch.div(t6, 0.71)
        t9 = torch.add(t7, t8)
        t10 = F.softmax(t9, dim=-1)
        t12 = torch.matmul(t10, t11)
        return t12
def quantize(model, calibration):
    nncf.disable_logging()
    model = nncf.quantize(model, nncf.Dataset([{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration]), preset=nncf.QuantizationPreset.MIXED, model_type=nncf.ModelType.TRANSFORMER, advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE, weights_quantization_params=nncf.quantization.advanced_parameters.QuantizationParameters(per_channel=False)))
    scales = [x for x in model.graph.initializer if 'scale' in x.name]
    largest = [abs(onnx.numpy_helper.to_array(x)).max() for x in scales]
    assert all(x < torch.inf for x in largest), 'a scale is infinite or NaN'
    plain = onnxruntime.SessionOptions()
    plain.intra_op_num_threads = 1
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), plain)
    session.run(None, [{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration][0])
    return model
inputs = [(torch.tensor([[[[0.515, 0.324], [0.633, 0.206]]]]), torch.tensor([[[[-0.02, 0.2], [-0.48, -0.2]]]]), torch.tensor([[[[-0.797, -0.124], [0.414, 0.476]]]]), torch.tensor([[-2.44, -1.9]]),)]
model = Model().eval()
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0', 'input1', 'input2', 'input3'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
onnx.save(model, onnx_file := tempfile.mkdtemp() + '/model.onnx')
converted = ov.convert_model(onnx_file)
run = load(converted, {'mode': 'performance'})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[0])
right = torch.tensor([[[[0.044624165, 0.29349884], [0.043494, 0.29219744]]]])
torch.testing.assert_close(got, right, rtol=0, atol=1.48e-06)
