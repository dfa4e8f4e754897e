"""openvino-cpu: A linear layer with int4 weights and an odd number of inputs gives wrong values on five rows or more.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('linear_t1_weight', torch.ones((2, 9), dtype=torch.int8))
    def forward(self, t0):
        return F.linear(t0, qd.dequantize_per_tensor(self.linear_t1_weight, 0.2, 0, -8, 7, torch.int8), bias=None)
example = (torch.tensor([[1.1, -1.84, -3.67, -3.87, 2.51, 3.3, 0.85, 1.84, 0.35], [3.48, 2.53, -3.98, 2.86, -3.73, 1.84, -2.59, 2.91, 0.33], [-1.6, -0.62, -3.77, -3.01, 1.36, 1.18, 0.92, -0.93, 3.98], [3.85, 1.48, 1.2, 1.51, -0.89, -2.92, 1.77, 0.2, -1.52], [-0.11, 3.12, 3.47, -1.14, 0.57, -1.43, 0.75, -1.3, -0.87]]),)
model = Model().eval()
model.linear_t1_weight = qd.quantize_per_tensor(torch.tensor([[-1.6, 0.0, 0.8, 1.4, -1.4, -1.0, 1.0, 1.4, -0.8], [1.4, 1.2, -0.2, -0.6, 1.0, -0.8, -0.2, 0.4, 0.2]]), 0.2, 0, -8, 7, torch.int8)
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
_EXACT = {'INFERENCE_PRECISION_HINT': 'f32', 'DYNAMIC_QUANTIZATION_GROUP_SIZE': 0, 'INFERENCE_NUM_THREADS': 1}
ov = quiet_openvino()
arguments, adapted = ((with_float_weights(torch.export.export(model, example)), example), lambda run: run)
graph = ov.convert_model(torch.export.export(*arguments))
graph.reshape({at: list(x.shape) for at, x in enumerate(arguments[1])})
compiled = ov.compile_model(graph, 'CPU', {**_EXACT, 'EXECUTION_MODE_HINT': 'PERFORMANCE'})
run = adapted(lambda *xs: compiled(xs).to_tuple())
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=2.35e-05)
