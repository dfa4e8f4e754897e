"""onnx-exporter: The legacy exporter writes a piece that is longer than its axis, if a pad has hidden that length.
Seen on torch 2.13.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import tempfile
import onnx
import onnxruntime
import torch
import torch.ao.quantization as tq
import torch.nn.functional as F
from torch import nn
from torch.ao.quantization import backend_config
from torch.ao.quantization import quantize_fx
import pathlib
import tensorrt_rtx_bindings as trt
from typing import Any
def save_with_qdq(model: Any, example: Any, is_dynamic: bool, path: str) -> None:
    """The exporter takes no reference model, but writes Q/DQ pairs for fake quantizes."""
    import torch
    if isinstance(model, torch.jit.ScriptModule):
        raise NotImplementedError("Unsupported: TorchScript hides its quantizes from AsFake")
    model.requires_grad_(False)
    class AsFake(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function: Any, _: Any, args: Any = (), kw: Any = None) -> Any:
            if function is torch.quantize_per_tensor:
                x, scale, zero_point, _ = args
                grid = torch.as_tensor(scale).float(), torch.as_tensor(zero_point).int()
                return torch.fake_quantize_per_tensor_affine(x, *grid, -128, 127)
            if function is torch.quantize_per_channel:
                x, scales, zero_points, axis, _ = args
                grid = scales.float(), zero_points.int()
                return torch.fake_quantize_per_channel_affine(x, *grid, axis, -128, 127)
            return args[0] if function.__name__ == "dequantize" else function(*args, **kw or {})
    class Faked(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.run, self.training = model.forward, False  # the tracer refuses its state_dict
        def forward(self, *xs: Any) -> Any:
            with AsFake():
                return self.run(*xs)
    names = [f"input{at}" for at in range(len(torch.utils._pytree.tree_leaves(example)))]
    axes = {name: {0: "batch"} for name in names if is_dynamic}
    torch.onnx.export(Faked(), example, path, input_names=names, dynamic_axes=axes, dynamo=False)
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv2d_t7_weight = nn.Parameter(torch.ones((1, 1, 1, 1)))
    def forward(self, t6):
        t7 = F.conv2d(F.pad(t6, (0, 0, 0, 0), 'reflect'), self.conv2d_t7_weight, None)
        t10, = torch.split(t7, 2, 0)
        return t10
def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False, qscheme=torch.per_tensor_symmetric, dtype=torch.qint8)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    mapping = tq.QConfigMapping().set_global(qconfig)
    model = quantize_fx.prepare_fx(model, mapping, inputs[0], backend_config=backend_config.get_tensorrt_backend_config()).eval()
    for args in calibration:
        model(*args)
    return quantize_fx.convert_to_reference_fx(model, backend_config=backend_config.get_tensorrt_backend_config())
inputs = [(torch.tensor([[[[0.0795, 0.0397]]]]),)]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.conv2d_t7_weight.data = torch.tensor([[[[0.22718585]]]])
model.requires_grad_(False)
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
example = inputs[0]
folder = tempfile.mkdtemp()
save_with_qdq(model, example, False, qdq_file := folder + '/qdq.onnx')
builder = trt.Builder(logger := trt.Logger(trt.Logger.ERROR))
parser = trt.OnnxParser(network := builder.create_network(), logger)
is_parsed = parser.parse_from_file(qdq_file)
config = builder.create_builder_config()
config.builder_optimization_level = 3
config.clear_flag(trt.BuilderFlag.TF32)  # It has 10 bits, which is no float32 error.
plan = builder.build_serialized_network(network, config)
onnx.checker.check_model(qdq_file, full_check=True)
onnxruntime.InferenceSession(qdq_file)
