"""litert-torch: A batch norm that is folded into one convolution also scales another with equal weights.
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
        self.register_buffer('conv2d_t5_weight_scales', torch.ones((1,), dtype=torch.float32))
        self.register_buffer('conv2d_t5_weight_zero_points', torch.ones((1,), dtype=torch.int64))
        self.register_buffer('conv2d_t5_weight', torch.ones((1, 1, 1, 1), dtype=torch.int8))
        self.register_buffer('conv2d_t7_weight_scales', torch.ones((1,), dtype=torch.float32))
        self.register_buffer('conv2d_t7_weight_zero_points', torch.ones((1,), dtype=torch.int64))
        self.register_buffer('conv2d_t7_weight', torch.ones((1, 1, 1, 1), dtype=torch.int8))
        self.register_buffer('batch_norm_t8_running_mean', torch.ones((1,), dtype=torch.float32))
        self.register_buffer('batch_norm_t8_running_var', torch.ones((1,), dtype=torch.float32))
    def forward(self, t4, t6):
        t4 = qd.quantize_per_tensor(t4, 0.03, 0, -128, 127, torch.int8)
        t6 = qd.quantize_per_tensor(t6, 0.08, 0, -128, 127, torch.int8)
        t5 = F.conv2d(qd.dequantize_per_tensor(t4, 0.03, 0, -128, 127, torch.int8), qd.dequantize_per_channel(self.conv2d_t5_weight, self.conv2d_t5_weight_scales, self.conv2d_t5_weight_zero_points, 0, -128, 127, torch.int8), None)
        t7 = F.conv2d(qd.dequantize_per_tensor(t6, 0.08, 0, -128, 127, torch.int8), qd.dequantize_per_channel(self.conv2d_t7_weight, self.conv2d_t7_weight_scales, self.conv2d_t7_weight_zero_points, 0, -128, 127, torch.int8), None)
        t8 = F.batch_norm(t5, self.batch_norm_t8_running_mean, self.batch_norm_t8_running_var, None, None)
        return (t7, qd.dequantize_per_tensor(qd.quantize_per_tensor(t8, 0.06, 0, -128, 127, torch.int8), 0.06, 0, -128, 127, torch.int8))
example = (torch.tensor([[[[-0.81, -0.81]]]]), torch.tensor([[[[-0.32, -0.32]]]]),)
model = Model().eval()
model.conv2d_t5_weight_scales = torch.tensor([0.003])
model.conv2d_t5_weight_zero_points = torch.tensor([0])
model.conv2d_t5_weight = qd.quantize_per_channel(torch.tensor([[[[0.096]]]]), torch.tensor([0.003]), torch.tensor([0]), 0, -128, 127, torch.int8)
model.conv2d_t7_weight_scales = torch.tensor([0.003])
model.conv2d_t7_weight_zero_points = torch.tensor([0])
model.conv2d_t7_weight = qd.quantize_per_channel(torch.tensor([[[[0.096]]]]), torch.tensor([0.003]), torch.tensor([0]), 0, -128, 127, torch.int8)
model.batch_norm_t8_running_mean = torch.tensor([-1.4])
model.batch_norm_t8_running_var = torch.tensor([4.68])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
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
arguments, adapted = ((with_float_weights(torch.export.export(model, example)), example), lambda run: run)
config = pt2e_quantizer.get_symmetric_quantization_config(is_per_channel=True)
quantizer = pt2e_quantizer.PT2EQuantizer().set_global(with_few_bins(config))
with redirect_stdout(None):
    file = litert_torch.convert(*arguments, quant_config=QuantConfig(pt2e_quantizer=quantizer))
litert = interpreter(file.model_content(), 'xnnpack')
run = adapted(signature_of(litert))
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = torch.tensor(arrays(model(*example))[0])
torch.testing.assert_close(got, right, rtol=0, atol=9.65e-07)
