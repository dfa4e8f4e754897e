"""openvino-cpu: A padded conv3d on one input channel of depth 1 gives wrong values.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('conv3d_t1_weight', torch.ones((2, 1, 3, 3, 3), dtype=torch.int8))
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.04, 60, -128, 127, torch.int8)
        t1 = F.conv3d(qd.dequantize_per_tensor(t0, 0.04, 60, -128, 127, torch.int8), qd.dequantize_per_tensor(self.conv3d_t1_weight, 0.01, 0, -128, 127, torch.int8), None, padding=1)
        return qd.dequantize_per_tensor(qd.quantize_per_tensor(t1, 0.2, 0, -128, 127, torch.int8), 0.2, 0, -128, 127, torch.int8)
example = (torch.tensor([[[[[1.1, -1.84], [-3.67, -3.87], [2.51, 3.3], [0.85, 1.84]]]]]),)
model = Model().eval()
model.conv3d_t1_weight = qd.quantize_per_tensor(torch.tensor([[[[[0.012, 0.54, -0.426], [0.54, -0.228, -0.09], [0.396, -0.108, 0.06]], [[-0.564, 0.306, 0.048], [-0.204, 0.348, -0.234], [-0.054, -0.438, -0.114]], [[-0.354, -0.288, 0.3], [-0.264, -0.018, 0.576], [0.552, 0.27, 0.048]]]], [[[[-0.27, -0.408, 0.564], [0.018, -0.462, 0.15], [0.33, 0.138, 0.498]], [[-0.552, 0.036, -0.048], [-0.528, 0.168, 0.426], [0.114, -0.288, 0.408]], [[0.012, 0.012, 0.306], [-0.42, 0.384, 0.222], [0.342, -0.372, 0.36]]]]]), 0.01, 0, -128, 127, torch.int8)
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
kept = slice(-len(graph.inputs), None)
graph.reshape({at: list(x.shape) for at, x in enumerate(arguments[1][kept])})
compiled = ov.compile_model(graph, 'CPU', {**_EXACT, 'EXECUTION_MODE_HINT': 'PERFORMANCE'})
run = adapted(lambda *xs: compiled(xs[kept]).to_tuple())
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=2.46e-05)
