"""openvino-frontend: Importing a reshape of a quantized 0-D constant segfaults.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
if sys.argv[-1] != '--child':
    import subprocess
    child = subprocess.run([sys.executable, *sys.argv, '--child'], timeout=180)
    sys.exit({40: 0, 42: 2}.get(child.returncode, 1))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(42))
import torch, torch.nn as nn, torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.constant_t0 = nn.Parameter(torch.tensor(0.161))
    def forward(self, t4):
        t0 = self.constant_t0
        t4 = qd.quantize_per_tensor(t4, 0.02, 0, 0, 255, torch.uint8)
        t0 = qd.quantize_per_tensor(t0, 0.0008, 0, 0, 255, torch.uint8)
        t1 = torch.reshape(qd.dequantize_per_tensor(t0, 0.0008, 0, 0, 255, torch.uint8), shape=(1, -1))
        return qd.dequantize_per_tensor(qd.quantize_per_tensor(t1, 0.0008, 0, 0, 255, torch.uint8), 0.0008, 0, 0, 255, torch.uint8)
example = (torch.tensor([[2.08, 0.48]]),)
model = Model().eval().requires_grad_(False)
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
graph.reshape({at: list(x.shape) for at, x in enumerate(arguments[1])})
sys.exit(40)
