"""openvino-cpu: A batch norm after a grouped convolution on one pixel is wrong in some channels.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('conv1d_t1_weight', torch.ones((24, 2, 1), dtype=torch.int8))
        self.register_buffer('batch_norm_t2_running_mean', torch.ones((24,), dtype=torch.float32))
        self.register_buffer('batch_norm_t2_running_var', torch.ones((24,), dtype=torch.float32))
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.009, 0, 0, 255, torch.uint8)
        t1 = F.conv1d(qd.dequantize_per_tensor(t0, 0.009, 0, 0, 255, torch.uint8), qd.dequantize_per_tensor(self.conv1d_t1_weight, 0.003, 0, -128, 127, torch.int8), None, groups=24)
        t1 = qd.quantize_per_tensor(t1, 0.01, 0, 0, 255, torch.uint8)
        t2 = F.batch_norm(qd.dequantize_per_tensor(t1, 0.01, 0, 0, 255, torch.uint8), self.batch_norm_t2_running_mean, self.batch_norm_t2_running_var, None, None)
        return qd.dequantize_per_tensor(qd.quantize_per_tensor(t2, 0.02, 0, 0, 255, torch.uint8), 0.02, 0, 0, 255, torch.uint8)
example = (torch.tensor([[[0.99], [0.873], [0.549], [0.153], [0.936], [0.153], [0.072], [0.162], [0.594], [0.531], [0.351], [1.08], [0.963], [0.855], [0.531], [1.06], [0.369], [1.06], [0.162], [0.153], [0.504], [0.675], [0.864], [0.828], [0.621], [0.729], [0.558], [0.036], [0.711], [0.657], [0.963], [0.531], [0.036], [0.378], [0.477], [0.216], [0.585], [0.981], [1.03], [0.135], [0.171], [0.783], [0.513], [0.072], [0.558], [0.171], [1.08], [0.405]]]),)
model = Model().eval()
model.conv1d_t1_weight = qd.quantize_per_tensor(torch.tensor([[[-0.063], [-0.057]], [[0.093], [-0.075]], [[-0.078], [0.051]], [[-0.09], [0.063]], [[0.072], [-0.009]], [[-0.057], [-0.081]], [[0.108], [-0.027]], [[-0.084], [0.09]], [[0.009], [-0.075]], [[-0.051], [-0.036]], [[-0.012], [0.015]], [[-0.024], [-0.051]], [[0.03], [0.063]], [[-0.045], [0.015]], [[0.096], [-0.012]], [[0.078], [0.057]], [[0.051], [-0.021]], [[-0.099], [-0.075]], [[-0.045], [-0.048]], [[-0.114], [-0.018]], [[-0.057], [-0.03]], [[0.069], [-0.072]], [[-0.117], [0.123]], [[-0.03], [-0.021]]]), 0.003, 0, -128, 127, torch.int8)
model.batch_norm_t2_running_mean = torch.tensor([-0.125, -0.166, 0.0547, 0.147, 0.315, 0.0672, -0.296, -0.538, 0.265, -0.43, 0.0917, 0.0718, 0.399, -0.0896, 0.493, 0.0427, 0.0413, 0.27, 0.0156, 0.00763, -0.282, -0.209, -0.129, 0.17])
model.batch_norm_t2_running_var = torch.tensor([0.252, 0.358, 0.308, 0.845, 0.236, 0.099, 0.891, 0.46, 0.838, 0.673, 0.306, 0.192, 0.48, 0.573, 0.951, 0.516, 0.811, 0.849, 0.89, 0.859, 0.135, 0.521, 0.324, 0.494])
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
torch.testing.assert_close(got, right, rtol=0, atol=2.5e-06)
