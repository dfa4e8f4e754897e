"""openvino-cpu: With a dynamic batch, selecting from a scaled convolution gives an empty result.
Seen on torch 2.15.0, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import itertools
import torch
from torch import nn
import torchao.quantization.pt2e as pt2e
from torchao.quantization.pt2e import quantize_pt2e
from torchao.quantization.pt2e.quantizer import QuantizationConfig, QuantizationSpec
from torchao.quantization.pt2e.quantizer.x86_inductor_quantizer import X86InductorQuantizer
from torch.utils._pytree import tree_leaves
arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy() for x in tree_leaves(tree)]
import openvino as ov
from typing import Any
def with_float_weights(program: Any) -> Any:
    """Its module, which quantizes each stored weight again."""
    import torch
    model, qd = program.module(), torch.ops.quantized_decomposed
    graph, fetch = model.graph, torch.fx.Interpreter(model).fetch_attr
    plain = qd.dequantize_per_tensor.default, qd.dequantize_per_channel.default
    for node in [x for x in graph.nodes if x.target in plain and x.args[0].op == "get_attr"]:
        reals = node.target(*torch.fx.map_arg(node.args, lambda x: fetch(str(x.target))))
        model.register_buffer(name := f"{node.name}_reals", reals)
        inverse = getattr(qd, node.target.__name__[2:].partition(".")[0]).default
        with graph.inserting_before(node):
            weight = graph.get_attr(name)
            if node.args[-1] == torch.int32:  # a bias, which the converter quantizes itself
                node.replace_all_uses_with(weight)
                graph.erase_node(node)
            else:
                node.update_arg(0, graph.call_function(inverse, (weight, *node.args[1:])))
    model.recompile()
    return model
def _unfold_ends(model: Any) -> tuple[dict[int, Any], dict[int, Any]]:
    """Codes may stand only between a quantize and a dequantize. Gives the grids of the ends."""
    import torch
    graph, qd = model.graph, torch.ops.quantized_decomposed
    inputs, grids_in, grids_out = graph.find_nodes(op="placeholder"), {}, {}
    for node in graph.find_nodes(op="call_function", target=qd.dequantize_per_tensor.default):
        if node.args[0] in inputs:
            grids_in[inputs.index(node.args[0])] = node.args[1:]
            with graph.inserting_before(node):
                node.update_arg(0, graph.call_function(qd.quantize_per_tensor.default, node.args))
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.view.default):
        node.target = torch.ops.aten.reshape.default  # an input may come with other strides
    results = list((end := graph.output_node()).args[0])
    for at, node in enumerate(results):
        if node in inputs and inputs.index(node) in grids_in:
            grids_out[at] = grids_in[inputs.index(node)]
        elif node.target == qd.quantize_per_tensor.default:
            grids_out[at] = node.args[1:]
            with graph.inserting_before(end):
                operands = (node, *node.args[1:])
                results[at] = graph.call_function(qd.dequantize_per_tensor.default, operands)
    end.args = (tuple(results),)
    model.recompile()
    return grids_in, grids_out
def with_float_ends(model: Any, program: Any, is_moved: bool, shield: Any = None) -> Any:
    """Give a module on flat floats, its example, and what translates its inputs and its outputs."""
    import torch
    from torch.utils._pytree import tree_flatten, tree_leaves
    grids_in, grids_out = _unfold_ends(model)
    unshielded = shield(model) if shield else lambda xs, ys: ys
    example, tree = tree_flatten(program.example_inputs)
    qd = torch.ops.quantized_decomposed
    def moved(xs: Any, *axes: int) -> list[Any]:
        return [x.permute(axes).contiguous() if is_moved and x.ndim == 4 else x for x in xs]
    def ends(op: Any, grids: dict[int, Any], xs: Any) -> list[Any]:
        tensors = map(torch.as_tensor, xs)
        return [op(x, *grids[at]) if at in grids else x for at, x in enumerate(tensors)]
    def floats(xs: Any) -> list[Any]:
        reals = ends(qd.dequantize_per_tensor, grids_in, xs)
        return [x.contiguous() for x in moved(reals, 0, 2, 3, 1)]
    class Flat(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model, self.training = model, False
        def forward(self, *xs: Any) -> Any:
            args, kwargs = tree.unflatten(moved(xs, 0, 3, 1, 2))
            return moved(tree_leaves(self.model(*args, **kwargs)), 0, 2, 3, 1)
    def restored(xs: Any, ys: Any) -> list[Any]:
        results = moved(ends(qd.quantize_per_tensor, grids_out, ys), 0, 3, 1, 2)
        return list(unshielded(xs, [y.numpy() for y in results]))
    return Flat(), tuple(floats(example)), lambda xs: [x.numpy() for x in floats(xs)], restored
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
        self.constant_t12 = nn.Parameter(torch.ones((1, 4, 1, 1)))
        self.conv2d_t9 = nn.Conv2d(1, 4, (1, 1), bias=False)
    def forward(self, t8):
        t12 = self.constant_t12
        t9 = self.conv2d_t9(t8)
        t13 = torch.mul(t9, t12)
        t14 = torch.select(t13, dim=-2, index=1)
        return t14
def quantize(model, calibration):
    activation = QuantizationSpec(torch.uint8, pt2e.MinMaxObserver, 0, 255, torch.per_tensor_affine)
    weight = QuantizationSpec(torch.int8, pt2e.MinMaxObserver, -64, 63, torch.per_tensor_symmetric)
    config = QuantizationConfig(activation, activation, weight, None)
    quantizer = X86InductorQuantizer().set_global(config)
    model = quantize_pt2e.prepare_pt2e(torch.export.export(model, inputs[0], dynamic_shapes=({0: torch.export.Dim.AUTO},)).module(), quantizer)
    for args in calibration:
        model(*args)
    return quantize_pt2e.convert_pt2e(model)
t8 = torch.tensor([[[[[0.604], [0.185]]], [[[0.623], [0.0654]]], [[[0.485], [0.485]]], [[[-0.158], [0.735]]], [[[0.481], [0.589]]], [[[-0.0693], [0.75]]], [[[0.0269], [-0.142]]], [[[0.766], [-0.0346]]], [[[0.146], [0.689]]], [[[0.712], [-0.0192]]]]])
inputs = [(x8[:n].clone(),) for x8, n in zip(t8, itertools.cycle([5, 1, 10]))]
model = Model().eval()
model.constant_t12.data = torch.tensor([[[[1.39]], [[1.6]], [[1.58]], [[0.557]]]])
model.conv2d_t9.weight.data = torch.tensor([[[[0.12579024]]], [[[-0.06289512]]], [[[0.00262063]]], [[[-0.05503323]]]])
model.requires_grad_(False)
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0], dynamic_shapes=({0: torch.export.Dim.AUTO},))
unfolded = with_float_weights(program)
unfolded, arguments, fed, restored = with_float_ends(unfolded, program, False)
source = torch.export.export(unfolded, arguments, dynamic_shapes=[({0: torch.export.Dim.AUTO},) * len(arguments)])
converted = ov.convert_model(source)
loaded = load(converted, {'mode': 'performance'})
run = lambda *xs: restored(xs, loaded(*fed(xs)))
got, right = run(*(x.numpy() for x in inputs[0])), arrays(model(*inputs[0]))
assert isinstance(got, (list, tuple))
assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in right], (got, right)
