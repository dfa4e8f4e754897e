"""litert-torch: A product with a scalar is folded into the next layer's int8 weights, which are rounded again.
Seen on torch 2.13.0+cpu, litert-torch 0.10.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import litert_torch, torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
from litert_torch.quantize import pt2e_quantizer
from contextlib import redirect_stdout
from litert_torch.quantize.quant_config import QuantConfig
qd = torch.ops.quantized_decomposed
from torch.utils._pytree import tree_leaves
arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy() for x in tree_leaves(tree)]
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('linear_t2_weight', torch.ones((9, 9), dtype=torch.int8))
        self.linear_t2_bias = nn.Parameter(torch.tensor([-0.752, 0.566, -0.956, -0.232, -2.81, 0.546, 0.534, 0.61, -3.12]))
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.02, -95, -128, 127, torch.int8)
        t1 = torch.mul(qd.dequantize_per_tensor(t0, 0.02, -95, -128, 127, torch.int8), 1.06)
        t2 = F.linear(t1, qd.dequantize_per_tensor(self.linear_t2_weight, 0.002, 0, -128, 127, torch.int8), bias=self.linear_t2_bias)
        t2 = qd.quantize_per_tensor(t2, 0.03, 0, -128, 127, torch.int8)
        return (qd.dequantize_per_tensor(t0, 0.02, -95, -128, 127, torch.int8), qd.dequantize_per_tensor(t2, 0.03, 0, -128, 127, torch.int8))
example = (torch.tensor([[1.5, 1.9, 4.0, 4.04, 4.82, 4.84, 1.44, 3.82, 3.26], [0.52, 4.02, 0.26, 0.46, 3.34, 3.84, 0.8, 0.1, 2.9], [4.98, 3.6, 4.44, 2.94, 3.66, 0.78, 0.74, 1.02, 2.7], [1.64, 4.2, 0.98, 2.08, 3.24, 4.58, 3.82, 0.52, 2.8], [0.6, 3.82, 2.82, 2.94, 3.7, 1.14, 4.16, 4.84, 4.98], [3.94, 3.5, 1.92, 2.16, 1.56, 2.88, 5.22, 3.98, 2.3], [1.5, 1.88, 1.14, 0.48, 1.6, 1.44, 4.08, 0.52, 0.92], [1.34, 2.72, 0.88, 3.0, 2.14, 0.62, 0.68, 2.94, 3.18], [3.26, 3.64, 3.74, 1.28, 3.3, 3.3, 2.1, 0.04, 1.84], [3.08, 2.42, 4.72, 4.74, 2.66, 5.0, 1.98, 3.2, 3.12], [3.7, 0.56, 2.88, 5.08, 2.12, 3.24, 1.22, 3.46, 3.5]]),)
torch.backends.quantized.engine = 'qnnpack'
model = Model().eval().requires_grad_(False)
model.linear_t2_weight = qd.quantize_per_tensor(torch.tensor([[-0.018, 0.032, -0.012, -0.028, 0.056, 0.056, 0.076, 0.028, 0.008], [-0.024, 0.114, 0.006, -0.028, -0.01, -0.016, 0.008, 0.096, 0.098], [0.068, 0.018, 0.006, 0.036, 0.112, 0.07, 0.092, -0.018, 0.106], [0.12, 0.074, 0.018, -0.004, 0.026, -0.024, 0.038, 0.112, 0.012], [0.064, 0.054, 0.008, 0.068, 0.068, -0.01, 0.092, 0.094, 0.006], [0.126, 0.016, 0.042, 0.05, 0.108, -0.018, -0.016, 0.058, 0.112], [0.068, 0.092, 0.084, 0.068, 0.068, -0.026, 0.084, 0.042, 0.09], [0.044, 0.04, 0.054, 0.078, 0.016, 0.024, 0.064, -0.01, -0.004], [0.036, 0.124, -0.006, 0.118, 0.042, 0.104, 0.06, 0.094, 0.104]]), 0.002, 0, -128, 127, torch.int8)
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
arguments, adapted = with_float_ends(torch.export.export(model, example), 'channels_last', shielded)
config = pt2e_quantizer.get_symmetric_quantization_config(is_per_channel=True)
quantizer = pt2e_quantizer.PT2EQuantizer().set_global(with_few_bins(config))
with redirect_stdout(None):
    file = litert_torch.convert(*arguments, quant_config=QuantConfig(pt2e_quantizer=quantizer))
litert = interpreter(file.model_content(), 'reference')
run = adapted(signature_of(litert))
got = torch.tensor(run(*(x.numpy() for x in example))[1])
right = torch.tensor(arrays(model(*example))[1])
torch.testing.assert_close(got[9, 5], right[9, 5], rtol=0, atol=3.74e-06)
