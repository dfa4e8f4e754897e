"""executorch-arm: A ReLU after a convolution is lost if its result shares the grid of a stack.
Seen on torch 2.15.0, executorch 1.6.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import torch
from torch import nn
from torchao.quantization.pt2e import quantize_pt2e
from typing import Any
_PROFILE = 'TOSA-1.0+INT+int16'
def with_few_bins(config: Any) -> Any:
    """A histogram observer's search over its default 2048 takes longer than a conversion."""
    from dataclasses import replace
    if config.input_activation.is_dynamic:
        return config
    own = config.input_activation.observer_or_fake_quant_ctr.p
    observer = own.func.with_args(**own.keywords, bins=64)
    spec = replace(config.input_activation, observer_or_fake_quant_ctr=observer)
    return replace(config, input_activation=spec, output_activation=spec)
def own_quantizer(kind: str) -> Any:
    from executorch.backends.arm import quantizer as arm
    from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
    make = arm.get_symmetric_quantization_config
    make = arm.get_symmetric_a16w8_quantization_config if kind == "int16" else make
    config = with_few_bins(make(is_per_channel=kind != "per_tensor"))
    return arm.TOSAQuantizer(TosaCompileSpec(_PROFILE)).set_global(config)
make_quantizer = lambda: own_quantizer('per_channel')
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
from typing import Any
import torch
from executorch.backends.arm.test.runner_utils import TosaReferenceModelDispatch
from torch.utils._pytree import tree_leaves
def load(program: Any, options: dict[str, str]) -> Any:
    module = program.module()
    inputs = (x for x in module.graph.nodes if x.op == "placeholder")
    orders = [x.meta["val"].dim_order() for x in inputs]
    def run(*xs: Any) -> list[Any]:
        # Each input gets the layout in memory that it was exported with.
        tensors = (
            torch.empty_permuted(x.shape, orders[at], dtype=x.dtype).copy_(x)
            for at, x in enumerate(map(torch.from_numpy, xs))
        )
        args, kwargs = program.call_spec.in_spec.unflatten(tensors)
        with torch.no_grad(), TosaReferenceModelDispatch():
            return [y.numpy() for y in tree_leaves(module(*args, **kwargs))]
    return run
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv2d_t1 = nn.Conv2d(1, 2, (1, 4), bias=True, padding=1)
        self.conv2d_t1_relu = nn.ReLU()
    def forward(self, t0, t2):
        t1 = self.conv2d_t1_relu(self.conv2d_t1(t0))
        t4 = torch.stack([t1, t2])
        return t4
def quantize(model, calibration):
    quantizer = make_quantizer()
    model = quantize_pt2e.prepare_pt2e(torch.export.export(model, inputs[0]).module(check_guards=False), quantizer)
    for args in calibration:
        model(*args)
    return quantize_pt2e.convert_pt2e(model)
inputs = [(torch.tensor([12.3, 3.96, 10.6, 12.2, 7.0, 11.1, 6.9, 3.62, 11.1, 7.93, 9.88, 7.63, 3.38, 11.7, 11.6, 7.78, 5.28, 2.25, 6.46, 7.49, 11.6, 12.3, 7.88, 3.43, 8.17, 7.63, 3.08, 0.734, 8.96, 12.3, 6.26, 11.9, 0.832, 7.34, 8.71, 11.0, 7.83, 6.56, 0.93, 5.24, 6.51, 8.56, 6.7, 7.88, 10.4, 1.22, 11.5, 10.6, 5.58, 2.84, 7.24, 0.734, 5.19, 0.44, 9.0, 1.22, 8.22, 2.64, 0.881, 7.88, 1.08])[torch.arange(390) % 61].reshape((1, 1, 6, 65)), torch.tensor([0.253, 9.25, 9.76, 6.73, 2.83, 9.3, 2.88, 4.4, -0.758, 3.94, 5.71, 1.52, 1.62, 8.85, 8.24, 4.1, 6.37, 4.55, 10.3, 4.2, 6.07, 5.56, 4.55, 6.47, 7.84, 9.96, 5.97, -0.0506, 7.64, 1.16, -1.52, 6.73, 10.3, 10.1, 8.14, 5.46, 10.1, -0.86, 2.73, 3.29, 7.38, 1.77, 6.62, 6.17, 1.57, -1.67, -2.28, -0.0506, 4.1, 8.8, 1.82, 2.28, 3.13, 9.3, -0.0506, 4.25, 5.76, 6.27, 3.89, 8.55, 9.76])[torch.arange(1024) % 61].reshape((1, 2, 8, 64)),)]
model = Model().eval()
model.conv2d_t1.weight.data = torch.tensor([[[[0.00331569, 0.00331569, 0.00331569, 0.00331569]]], [[[0.30835918, 0.30835918, 0.30835918, 0.30835918]]]])
model.conv2d_t1.bias.data = torch.tensor([-3.38, 0.168])
model.requires_grad_(False)
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0])
config = EdgeCompileConfig(_check_ir_validity=False)  # Arm's own examples turn it off.
edge = to_edge_transform_and_lower(program, partitioner=[TOSAPartitioner(TosaCompileSpec('TOSA-1.0+INT+int16'))], compile_config=config)
converted = edge.exported_program()
run = load(converted, {})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[0])
right = model(*inputs[0])
torch.testing.assert_close(got, right, rtol=0, atol=7.61e-06)
