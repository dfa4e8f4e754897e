"""openvino-frontend: A mean over a negative axis after an unsqueeze fails to import.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn, torchao.quantization.pt2e as pt2e, torch.ao.quantization.fx._decomposed
from torchao.quantization.pt2e import quantize_pt2e
from torchao.quantization.pt2e.quantizer import QuantizationConfig, QuantizationSpec
from torchao.quantization.pt2e.quantizer.x86_inductor_quantizer import X86InductorQuantizer
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t1 = nn.Linear(1, 2, False)
    def forward(self, t0, t2):
        return (self.linear_t1(t0), torch.mean(torch.unsqueeze(t2, dim=-2), dim=-3))
example = (torch.tensor([[[[[5.21], [4.02]]], [[[2.83], [9.5]]]], [[[[9.69], [8.81]]], [[[14.0], [2.34]]]]]), torch.tensor([[9.65, 11.6], [4.17, 2.99]]),)
model = Model().eval().requires_grad_(False)
model.linear_t1.weight.data = torch.tensor([[-0.07125354], [-0.0172122]])
activation = QuantizationSpec(torch.uint8, pt2e.MinMaxObserver, 0, 255, torch.per_tensor_affine)
weight = QuantizationSpec(torch.int8, pt2e.MinMaxObserver, -64, 63, torch.per_tensor_symmetric)
config = QuantizationConfig(activation, activation, weight, None)
model = quantize_pt2e.prepare_pt2e(torch.export.export(model, example).module(), X86InductorQuantizer().set_global(config))
model(*example)
model = quantize_pt2e.convert_pt2e(model)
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
ov = quiet_openvino()
arguments, adapted = ((with_float_weights(torch.export.export(model, example)), example), lambda run: run)
graph = ov.convert_model(torch.export.export(*arguments))
graph.reshape({at: list(x.shape) for at, x in enumerate(arguments[1][slice(-len(graph.inputs), None)])})
