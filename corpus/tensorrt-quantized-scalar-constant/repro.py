"""tensorrt-builder: The builder refuses a quantized 0-D constant, which onnxruntime's quantizer writes for a scalar.
Seen on torch 2.13.0+cpu, tensorrt-rtx-cu13-bindings 1.7.1.116. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import contextlib, os, pathlib, sys, tempfile, types
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import contextlib
import io
import tempfile
import types
import onnx
import onnxruntime.quantization as oq
import torch
from torch import nn
import pathlib
import tensorrt_rtx_bindings as trt
class Model(nn.Module):
    def forward(self, t5):
        t6 = torch.mul(t5, 4)
        return t6
def quantize(model, calibration):
    feeds = iter([{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration])
    reader = types.SimpleNamespace(get_next=lambda: next(feeds, None))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        onnx.save(model, file := 'float.onnx')
        oq.quant_pre_process(file, file := 'prepared.onnx')
        oq.quantize_static(file, file := 'small.onnx', reader, activation_type=oq.QuantType.QInt8, extra_options={'ActivationSymmetric': True, 'QuantizeBias': False}, reduce_range=True)
        model = onnx.load(file)
    scales = [x for x in model.graph.initializer if 'scale' in x.name]
    largest = [abs(onnx.numpy_helper.to_array(x)).max() for x in scales]
    assert all(x < torch.inf for x in largest), 'a scale is infinite or NaN'
    onnx.checker.check_model(model, full_check=True)
    return model
inputs = [(torch.tensor([[0.211, 0.898], [0.133, 0.0]]),)]
model = Model().eval()
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
onnx.save(model, onnx_file := tempfile.mkdtemp() + '/model.onnx')
folder = tempfile.mkdtemp()
qdq_file = onnx_file
builder = trt.Builder(logger := trt.Logger(trt.Logger.ERROR))
parser = trt.OnnxParser(network := builder.create_network(), logger)
is_parsed = parser.parse_from_file(qdq_file)
config = builder.create_builder_config()
config.builder_optimization_level = 3
config.clear_flag(trt.BuilderFlag.TF32)  # It has 10 bits, which is no float32 error.
plan = builder.build_serialized_network(network, config)
onnx.checker.check_model(qdq_file, full_check=True)
if not plan: raise RuntimeError('TensorRT built no engine')
pathlib.Path(converted := folder + '/converted.engine').write_bytes(plan)
