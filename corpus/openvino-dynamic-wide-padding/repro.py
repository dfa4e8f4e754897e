"""openvino-cpu: With dynamic shapes, a grouped convolution gives wrong values in rows that read only padding.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('conv2d_t1_weight', torch.ones((4, 1, 2, 2), dtype=torch.int8))
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.04, 0, -128, 127, torch.int8)
        t1 = F.conv2d(qd.dequantize_per_tensor(t0, 0.04, 0, -128, 127, torch.int8), qd.dequantize_per_tensor(self.conv2d_t1_weight, 0.01, 0, -128, 127, torch.int8), None, padding=(2, 0), groups=2)
        return qd.dequantize_per_tensor(qd.quantize_per_tensor(t1, 0.1, 0, -128, 127, torch.int8), 0.1, 0, -128, 127, torch.int8)
example = (torch.tensor([[[[1.1, -1.84, -3.67, -3.87, 2.51, 3.3, 0.85, 1.84, 0.35, 3.48, 2.53, -3.98, 2.86, -3.73, 1.84, -2.59, 2.91, 0.33, -1.6, -0.62, -3.77, -3.01, 1.36, 1.18, 0.92, -0.93, 3.98, 3.85, 1.48, 1.2, 1.51, -0.89, -2.92, 1.77, 0.2, -1.52, -0.11, 3.12, 3.47, -1.14, 0.57, -1.43, 0.75, -1.3, -0.87, 3.12, -2.18, 0.99], [-3.33, 2.66, 2.3, -2.09, 3.01, -3.53, -1.31, -2.8, -0.4, 2.37, -2.15, -3.58, -0.76, -2.41, -3.27, 0.64, -1.61, 1.38, -2.4, 3.54, -1.08, -3.16, 1.03, 3.42, -0.48, 3.64, -0.0, -0.6, 0.96, 3.96, 3.59, -0.32, 2.06, -0.02, 0.23, 2.29, -0.68, 1.88, 1.69, 3.46, -3.08, 1.83, 3.42, 3.74, -3.88, 2.91, 3.85, 3.66], [-2.81, 3.78, 3.12, 2.58, -0.16, -2.14, 2.42, 3.39, -1.87, 0.31, -0.46, 3.45, -3.68, 1.86, 0.91, -3.77, 1.75, -3.87, 2.06, 0.1, 3.43, -3.47, 2.73, -3.47, -1.25, -0.56, 3.73, 0.5, -1.93, -2.07, 3.1, -2.19, -3.0, -1.69, 0.69, 0.43, 2.48, 0.48, -1.69, -0.7, 2.54, 1.01, 3.67, -1.04, 0.42, 0.75, 2.79, -2.84], [-0.75, 3.28, -3.66, 2.58, -0.68, 2.64, -3.92, -1.08, -3.37, 1.22, -1.81, 1.62, 3.55, -2.99, 2.92, -3.52, -0.95, -0.56, -0.09, 3.81, 2.21, -1.53, -1.84, 2.9, 3.05, 0.09, -1.25, 3.96, -1.47, -2.54, 3.04, 2.5, 1.34, 3.67, 3.41, 1.99, 2.89, -2.02, -2.87, 1.36, 1.72, -2.66, -0.84, 3.28, 0.49, 0.63, -2.45, 0.21]], [[0.19, -3.29, 3.86, 0.57, -3.95, 2.18, 3.83, 0.72, -1.44, -2.5, 1.38, -2.44, 0.62, 0.82, 3.7, -3.42, -0.0, 1.95, -2.58, -0.9, -3.5, 1.81, -3.3, -0.84, 2.99, -0.22, 3.3, 2.13, 3.32, -2.98, -3.41, -3.44, 2.95, 1.07, -0.03, -2.69, 1.39, -1.46, 1.69, -0.32, 0.06, 2.32, -3.26, 0.63, -2.42, 2.47, -0.09, 3.91], [-2.54, 3.7, 2.41, -0.15, 2.51, 0.82, 1.24, 3.31, -3.48, 2.68, -0.95, -1.4, 3.95, 2.25, -0.12, -0.62, 3.02, -3.31, 1.67, 2.31, 2.39, -1.42, 2.37, -2.2, -1.1, -0.66, 0.33, -3.1, -0.74, -4.0, 1.96, 2.82, -2.89, 1.63, 2.57, 3.85, 2.75, -0.61, 3.84, 3.79, 0.03, 2.03, 3.31, -0.19, 2.91, 1.61, -1.65, 2.14], [0.57, -3.25, -0.87, -3.41, -0.19, -0.57, -0.61, 0.69, -3.02, 3.47, 1.47, 2.59, 3.17, 0.67, -3.68, 1.69, 0.55, 2.61, 0.26, 2.51, 3.98, -1.2, -2.63, -0.87, 2.02, -0.49, 0.71, -2.98, 1.81, -1.76, -2.48, 2.9, 0.52, -0.12, 3.19, -3.31, 1.57, -1.38, -2.6, 1.4, -1.1, -1.36, 3.55, -2.41, 0.1, -3.81, -2.69, 3.07], [2.31, 0.45, -2.22, 0.46, -3.9, 1.7, 1.73, 1.17, 0.89, -3.41, -2.03, 0.6, -0.85, 3.94, 3.39, -2.78, 0.72, 1.57, -2.91, -1.5, 1.73, 3.21, -1.27, -2.09, 2.57, 0.68, -0.19, -1.95, -3.42, -3.86, 0.64, -2.47, 3.8, -3.14, -0.38, -0.84, -2.14, 1.99, 1.15, 1.81, -3.34, -1.18, 0.16, -0.59, -3.68, -2.45, 3.56, -2.7]]]]),)
model = Model().eval()
model.conv2d_t1_weight = qd.quantize_per_tensor(torch.tensor([[[[0.012, 0.54], [-0.426, 0.54]]], [[[-0.228, -0.09], [0.396, -0.108]]], [[[0.06, -0.564], [0.306, 0.048]]], [[[-0.204, 0.348], [-0.234, -0.054]]]]), 0.01, 0, -128, 127, torch.int8)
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
compiled = ov.compile_model(graph, 'CPU', {**_EXACT, 'EXECUTION_MODE_HINT': 'PERFORMANCE'})
run = adapted(lambda *xs: compiled(xs).to_tuple())
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=0.101)
