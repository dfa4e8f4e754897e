"""litert-torch: A conv3d with a scale for each channel gives wrong values in all but the first.
Seen on torch 2.13.0+cpu, litert-torch 0.10.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import litert_torch, torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
from litert_torch.quantize import pt2e_quantizer
from contextlib import redirect_stdout
from litert_torch.quantize.quant_config import QuantConfig
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('conv3d_t1_weight_scales', torch.ones((2,), dtype=torch.float32))
        self.register_buffer('conv3d_t1_weight_zero_points', torch.ones((2,), dtype=torch.int64))
        self.register_buffer('conv3d_t1_weight', torch.ones((2, 1, 1, 1, 1), dtype=torch.int8))
    def forward(self, t0):
        t1 = F.conv3d(t0, qd.dequantize_per_channel(self.conv3d_t1_weight, self.conv3d_t1_weight_scales, self.conv3d_t1_weight_zero_points, 0, -128, 127, torch.int8), None)
        return t1
example = (torch.tensor([[[[[1.1, -1.84], [-3.67, -3.87]], [[2.51, 3.3], [0.85, 1.84]]]]]),)
model = Model().eval()
model.conv3d_t1_weight_scales = torch.tensor([0.02, 0.01])
model.conv3d_t1_weight_zero_points = torch.tensor([0, 0])
model.conv3d_t1_weight = qd.quantize_per_channel(torch.tensor([[[[[1.0]]]], [[[[1.0]]]]]), torch.tensor([0.02, 0.01]), torch.tensor([0, 0]), 0, -128, 127, torch.int8)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
def unfolded(program):
    import torch
    model, qd = (program.module(), torch.ops.quantized_decomposed)
    graph, fetch = (model.graph, torch.fx.Interpreter(model).fetch_attr)
    inputs, grids_in, grids_out = (graph.find_nodes(op='placeholder'), {}, {})
    plain = (qd.dequantize_per_tensor.default, qd.dequantize_per_channel.default)
    for node in [x for x in graph.nodes if x.target in plain]:
        codes, *grid = node.args
        inverse = getattr(qd, node.target.__name__[2:].partition('.')[0]).default
        with graph.inserting_before(node):
            if codes.op == 'get_attr':
                reals = node.target(*torch.fx.map_arg(node.args, lambda x: fetch(str(x.target))))
                model.register_buffer((name := f'{node.name}_reals'), reals)
                codes = graph.get_attr(name)
            elif codes in inputs:
                grids_in[inputs.index(codes)] = grid
            else:
                continue
            if grid[-1] == torch.int32:
                node.replace_all_uses_with(codes)
                graph.erase_node(node)
            else:
                node.update_arg(0, graph.call_function(inverse, (codes, *grid)))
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
    return (model, grids_in, grids_out)
def with_float_ends(program, layout, shield=None):
    import torch
    from torch.utils._pytree import tree_flatten, tree_leaves
    model, grids_in, grids_out = unfolded(program)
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
def shielded(model):
    import torch
    graph, end = (model.graph, model.graph.output_node())
    inputs, results = (graph.find_nodes(op='placeholder'), list(end.args[0]))
    shared = {at: inputs.index(x) if x in inputs else None for at, x in enumerate(results) if 'dequantize' not in str(x.target) and any(('.quantize' in str(y.target) for y in x.users))}
    with graph.inserting_before(end):
        for at, place in shared.items():
            op, operand = (torch.neg, results[at]) if place is None else (torch.zeros, 1)
            results[at] = graph.call_function(op, (operand,))
    end.args = (tuple(results),)
    model.recompile()
    return lambda xs, ys: [y if at not in shared else -y if shared[at] is None else xs[shared[at]] for at, y in enumerate(ys)]
def with_few_bins(config):
    from dataclasses import replace
    from torchao.quantization.pt2e import HistogramObserver
    if config.input_activation.is_dynamic:
        return config
    spec = replace(config.input_activation, observer_or_fake_quant_ctr=HistogramObserver.with_args(eps=2 ** (-12), bins=64))
    return replace(config, input_activation=spec, output_activation=spec)
def interpreter(content, kernels):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType
    resolver = {'reference': OpResolverType.BUILTIN_REF, 'optimized': OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, 'xnnpack': OpResolverType.BUILTIN}[kernels]
    litert = Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    litert.allocate_tensors()
    return litert
def signature_of(litert):
    import torch
    runner = litert.get_signature_runner()
    inputs, outputs = (runner.get_input_details(), runner.get_output_details())
    def through(op, x, end):
        if not end['quantization'][0]:
            return x
        codes = torch.iinfo((dtype := getattr(torch, end['dtype'].__name__)))
        return op(torch.tensor(x), *end['quantization'], codes.min, codes.max, dtype).numpy()
    def run(*xs):
        qd, given = (torch.ops.quantized_decomposed, {f'args_{at}': x for at, x in enumerate(xs)})
        ys = runner(**{k: through(qd.quantize_per_tensor, given[k], x).astype(x['dtype']) for k, x in inputs.items()})
        names = (f'output_{at}' for at in range(len(ys)))
        return [through(qd.dequantize_per_tensor, ys[k], outputs[k]) for k in names]
    return run
arguments, adapted = with_float_ends(torch.export.export(model, example), 'channels_first', shielded)
config = pt2e_quantizer.get_symmetric_quantization_config(is_per_channel=True)
quantizer = pt2e_quantizer.PT2EQuantizer().set_global(with_few_bins(config))
with redirect_stdout(None):
    file = litert_torch.convert(*arguments, quant_config=QuantConfig(pt2e_quantizer=quantizer))
litert = interpreter(file.model_content(), 'xnnpack')
run = adapted(signature_of(litert))
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=2.65e-06)
