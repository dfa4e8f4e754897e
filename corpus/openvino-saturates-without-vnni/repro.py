"""openvino-cpu: Without VNNI, 8-bit products saturate at 16 bits.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('conv2d_t2_weight', torch.ones((1, 2, 3, 2), dtype=torch.int8))
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.02, 0, 0, 255, torch.uint8)
        t2 = F.conv2d(qd.dequantize_per_tensor(t0, 0.02, 0, 0, 255, torch.uint8), qd.dequantize_per_tensor(self.conv2d_t2_weight, 0.0009, 0, -128, 127, torch.int8), None)
        return qd.dequantize_per_tensor(qd.quantize_per_tensor(t2, 0.01, 0, 0, 255, torch.uint8), 0.01, 0, 0, 255, torch.uint8)
example = (torch.tensor([[[[30.0, 30.0], [30.0, 30.0], [1.42, 1.44], [30.0, 30.0]], [[1.72, 1.0], [1.3, 0.68], [3.38, 0.32], [30.0, 1.24]]]]),)
model = Model().eval()
model.conv2d_t2_weight = qd.quantize_per_tensor(torch.tensor([[[[0.0747, 0.0], [0.0, 0.0756], [0.0, -0.1098]], [[0.0, 0.0], [0.1089, 0.0], [0.0, -0.0693]]]]), 0.0009, 0, -128, 127, torch.int8)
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
torch.testing.assert_close(got, right, rtol=0, atol=1.27e-06)
