"""openvino-cpu: With dynamic shapes, quantizing a convolution's result gives zeros if that result is also returned.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
from torch.utils._pytree import tree_leaves
arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy() for x in tree_leaves(tree)]
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('conv2d_t1_weight', torch.ones((2, 2, 1, 1), dtype=torch.int8))
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.04, 0, 0, 255, torch.uint8)
        t1 = F.conv2d(qd.dequantize_per_tensor(t0, 0.04, 0, 0, 255, torch.uint8), qd.dequantize_per_tensor(self.conv2d_t1_weight, 0.01, 0, -128, 127, torch.int8), None)
        return (t1, qd.dequantize_per_tensor(qd.quantize_per_tensor(t1, 0.02, 0, 0, 255, torch.uint8), 0.02, 0, 0, 255, torch.uint8))
example = (torch.tensor([[[[3.36, 2.64]], [[1.92, 2.72]]]]),)
model = Model().eval()
model.conv2d_t1_weight = qd.quantize_per_tensor(torch.tensor([[[[0.52]], [[0.0]]], [[[0.0]], [[0.52]]]]), 0.01, 0, -128, 127, torch.int8)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
def quiet_openvino():
    import sys
    sys.modules['openvino_telemetry'] = None
    import openvino
    return openvino
def with_float_weights(program):
    import torch
    model, qd = (program.module(), torch.ops.quantized_decomposed)
    graph, fetch = (model.graph, torch.fx.Interpreter(model).fetch_attr)
    plain = (qd.dequantize_per_tensor.default, qd.dequantize_per_channel.default)
    for node in [x for x in graph.nodes if x.target in plain and x.args[0].op == 'get_attr']:
        model.register_buffer((name := f'{node.name}_reals'), node.target(*torch.fx.map_arg(node.args, lambda x: fetch(str(x.target)))))
        inverse = getattr(qd, node.target.__name__[2:].partition('.')[0]).default
        with graph.inserting_before(node):
            weight = graph.get_attr(name)
            if node.args[-1] == torch.int32:
                node.replace_all_uses_with(weight)
                graph.erase_node(node)
            else:
                node.update_arg(0, graph.call_function(inverse, (weight, *node.args[1:])))
    model.recompile()
    return model
def _unfold_ends(model):
    import torch
    graph, qd = (model.graph, torch.ops.quantized_decomposed)
    inputs, grids_in, grids_out = (graph.find_nodes(op='placeholder'), {}, {})
    for node in graph.find_nodes(op='call_function', target=qd.dequantize_per_tensor.default):
        if node.args[0] in inputs:
            grids_in[inputs.index(node.args[0])] = node.args[1:]
            with graph.inserting_before(node):
                node.update_arg(0, graph.call_function(qd.quantize_per_tensor.default, node.args))
    for node in graph.find_nodes(op='call_function', target=torch.ops.aten.view.default):
        node.target = torch.ops.aten.reshape.default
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
    return (grids_in, grids_out)
def with_float_ends(model, program, layout, shield=None):
    import torch
    from torch.utils._pytree import tree_flatten, tree_leaves
    grids_in, grids_out = _unfold_ends(model)
    restored = shield(model) if shield else lambda xs, ys: ys
    is_moved = any((x in str(model.graph) for x in ('conv', 'pool', 'upsample'))) and layout == 'channels_last'
    example, tree = tree_flatten(program.example_inputs)
    qd = torch.ops.quantized_decomposed
    def moved(xs, *axes):
        return [x.permute(axes).contiguous() if is_moved and x.ndim == 4 else x for x in xs]
    def ends(op, grids, xs):
        return [op(x, *grids[at]) if at in grids else x for at, x in enumerate(map(torch.as_tensor, xs))]
    def fed(xs):
        return [x.contiguous() for x in moved(ends(qd.dequantize_per_tensor, grids_in, xs), 0, 2, 3, 1)]
    class Flat(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model, self.training = (model, False)
        def forward(self, *xs):
            args, kwargs = tree.unflatten(moved(xs, 0, 3, 1, 2))
            return moved(tree_leaves(self.model(*args, **kwargs)), 0, 2, 3, 1)
    def adapted(run):
        def run_as_the_model(*xs):
            ys = ends(qd.quantize_per_tensor, grids_out, run(*(x.numpy() for x in fed(xs))))
            return list(restored(xs, [y.numpy() for y in moved(ys, 0, 3, 1, 2)]))
        return run_as_the_model
    return ((Flat(), tuple(fed(example))), adapted)
_EXACT = {'INFERENCE_PRECISION_HINT': 'f32', 'DYNAMIC_QUANTIZATION_GROUP_SIZE': 0, 'INFERENCE_NUM_THREADS': 1}
ov = quiet_openvino()
arguments, adapted = with_float_ends(with_float_weights(torch.export.export(model, example)), torch.export.export(model, example), None)
graph = ov.convert_model(torch.export.export(*arguments))
kept = slice(-len(graph.inputs), None)
compiled = ov.compile_model(graph, 'CPU', {**_EXACT, 'EXECUTION_MODE_HINT': 'PERFORMANCE'})
run = adapted(lambda *xs: compiled(xs[kept]).to_tuple())
got = torch.tensor(run(*(x.numpy() for x in example))[1])
right = torch.tensor(arrays(model(*example))[1])
torch.testing.assert_close(got, right, rtol=0, atol=2.5e-06)
