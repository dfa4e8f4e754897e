"""onnx-exporter: The legacy exporter raises on a transpose of a 0-D tensor.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, pathlib, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import tensorrt_rtx_bindings as trt, onnx, torch, torch.ao.quantization as tq, torch.nn as nn
from torch.ao.quantization import backend_config, quantize_fx
class Model(nn.Module):
    def forward(self, t10):
        return torch.transpose(t10, dim0=0, dim1=-1)
example = (torch.tensor(2.8),)
t10 = torch.tensor([2.78, -0.204, 1.78, 1.73, 4.13, 5.17])
calibration = [(x10.clone(),) for x10 in t10]
model = Model().eval()
activation = tq.MinMaxObserver.with_args(reduce_range=False, qscheme=torch.per_tensor_symmetric, dtype=torch.qint8)
mapping = tq.QConfigMapping().set_global(tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63)))
model = quantize_fx.prepare_fx(model, mapping, example, backend_config=backend_config.get_tensorrt_backend_config()).eval()
for args in calibration:
    model(*args)
model = quantize_fx.convert_to_reference_fx(model, backend_config=backend_config.get_tensorrt_backend_config())
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
def save_with_qdq(model, example, is_dynamic, path):
    import torch
    if isinstance(model, torch.jit.ScriptModule):
        raise NotImplementedError('Unsupported: TorchScript hides its quantizes from AsFake')
    model.requires_grad_(False)
    class AsFake(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, _, args=(), kw=None):
            if function is torch.quantize_per_tensor:
                x, scale, zero_point, _ = args
                grid = (torch.as_tensor(scale).float(), torch.as_tensor(zero_point).int())
                return torch.fake_quantize_per_tensor_affine(x, *grid, -128, 127)
            if function is torch.quantize_per_channel:
                x, scales, zero_points, axis, _ = args
                grid = (scales.float(), zero_points.int())
                return torch.fake_quantize_per_channel_affine(x, *grid, axis, -128, 127)
            return args[0] if function.__name__ == 'dequantize' else function(*args, **kw or {})
    class Faked(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.run, self.training = (model.forward, False)
        def forward(self, *xs):
            with AsFake():
                return self.run(*xs)
    names = [f'input{at}' for at in range(len(torch.utils._pytree.tree_leaves(example)))]
    axes = {name: {0: 'batch'} for name in names if is_dynamic}
    torch.onnx.export(Faked(), example, path, input_names=names, dynamic_axes=axes, dynamo=False)
batch, folder = (None, pathlib.Path(tempfile.mkdtemp()))
save_with_qdq(model, example, batch is not None, folder / 'qdq.onnx')
builder = trt.Builder((logger := trt.Logger(trt.Logger.ERROR)))
is_parsed = trt.OnnxParser((network := builder.create_network()), logger).parse_from_file(str(folder / 'qdq.onnx'))
if not is_parsed:
    onnx.checker.check_model(folder / 'qdq.onnx', full_check=True)
