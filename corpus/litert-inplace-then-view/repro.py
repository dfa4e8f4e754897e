"""litert-torch: A transpose of an axis with itself, after an in-place op, fails to convert.
Seen on torch 2.13.0+cpu, litert-torch 0.10.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import litert_torch, torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
from litert_torch.quantize import pt2e_quantizer
from contextlib import redirect_stdout
from litert_torch.quantize.quant_config import QuantConfig
from torchao.quantization.pt2e import quantize_pt2e
qd = torch.ops.quantized_decomposed
def with_few_bins(config):
    from dataclasses import replace
    from torchao.quantization.pt2e import HistogramObserver
    if config.input_activation.is_dynamic:
        return config
    observer = HistogramObserver.with_args(eps=2 ** (-12), bins=64)
    spec = replace(config.input_activation, observer_or_fake_quant_ctr=observer)
    return replace(config, input_activation=spec, output_activation=spec)
is_per_channel = True
config = pt2e_quantizer.get_symmetric_quantization_config(is_per_channel=is_per_channel)
its_quantizer = pt2e_quantizer.PT2EQuantizer().set_global(with_few_bins(config))
make_quantizer = lambda: its_quantizer
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv2d_t1 = nn.Conv2d(2, 2, (2, 2), bias=False)
    def forward(self, t0, t3):
        return (self.conv2d_t1(t0), torch.transpose(F.relu(t3.clone(), inplace=True), dim0=0, dim1=0))
example = (torch.tensor([[[[6.85, 2.22], [0.0601, 7.51]], [[4.27, 6.37], [3.55, 6.61]]]]), torch.tensor([0.0, 7.58]),)
t0 = torch.tensor([[[[[6.86, 2.23], [0.0449, 7.52]], [[4.27, 6.35], [3.55, 6.59]]]], [[[[3.31, 0.907], [1.42, 0.492]], [[3.24, 4.66], [4.23, 5.39]]]], [[[[3.83, 4.2], [6.35, 6.61]], [[6.33, 3.2], [4.81, 0.713]]]], [[[[4.58, 7.5], [6.17, 4.62]], [[2.72, 6.32], [1.77, 0.591]]]], [[[[1.86, 1.13], [1.0, 1.85]], [[1.86, 1.64], [0.137, 4.18]]]], [[[[6.79, 5.67], [4.94, 7.41]], [[6.92, 5.33], [4.42, 3.68]]]]])
t3 = torch.tensor([[0.0, 7.55], [0.0, 0.0], [4.78, 0.938], [0.0, 0.0], [4.69, 0.157], [0.0, 0.0]])
calibration = [(x0.clone(), x3.clone(),) for x0, x3 in zip(t0, t3)]
model = Model().eval().requires_grad_(False)
model.conv2d_t1.weight.data = torch.tensor([[[[0.05676507, 0.12193978], [-0.03574097, -0.0420482]], [[-0.1261446, 0.06937953], [0.02943374, -0.02943374]]], [[[-0.06096989, 0.03363856], [-0.12824701, -0.07568676]], [[-0.02943374, 0.10932532], [0.03363856, 0.08619881]]]])
quantizer = make_quantizer()
model = quantize_pt2e.prepare_pt2e(torch.export.export(model, example).module(), quantizer)
for args in calibration:
    model(*args)
model = quantize_pt2e.convert_pt2e(model)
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
arguments, adapted = ((with_float_weights(torch.export.export(model, example)), example), lambda run: run)
config = pt2e_quantizer.get_symmetric_quantization_config(is_per_channel=True)
quantizer = pt2e_quantizer.PT2EQuantizer().set_global(with_few_bins(config))
with redirect_stdout(None):
    file = litert_torch.convert(*arguments, quant_config=QuantConfig(pt2e_quantizer=quantizer))
