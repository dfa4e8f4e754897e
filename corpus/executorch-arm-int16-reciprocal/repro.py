"""executorch-arm: With int16, a division by values of both signs gives a table that TOSA does not allow.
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
make_quantizer = lambda: own_quantizer('int16')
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
    def forward(self, t9, t10):
        t11 = torch.div(t9, t10)
        return t11
def quantize(model, calibration):
    quantizer = make_quantizer()
    model = quantize_pt2e.prepare_pt2e(torch.export.export(model, inputs[0]).module(check_guards=False), quantizer)
    for args in calibration:
        model(*args)
    return quantize_pt2e.convert_pt2e(model)
inputs = [(torch.tensor([[[[-0.473, -0.164], [-0.164, -0.164]], [[-0.436, -0.782], [-0.782, -0.782]]]]), torch.tensor([[[[2.06, -2.06], [-1.87, 0.452]], [[0.707, 1.5], [-0.283, -0.0283]]]]),)]
model = Model().eval()
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0])
config = EdgeCompileConfig(_check_ir_validity=False)  # Arm's own examples turn it off.
edge = to_edge_transform_and_lower(program, partitioner=[TOSAPartitioner(TosaCompileSpec('TOSA-1.0+INT+int16'))], compile_config=config)
converted = edge.exported_program()
run = load(converted, {})
run(*(x.numpy() for x in inputs[0]))
