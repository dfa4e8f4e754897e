"""openvino-cpu: A linear layer whose weight has a scale for each input channel gives wrong values.
Seen on torch 2.15.0, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import torch
import torch.nn.functional as F
from torch import nn
import torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
import openvino as ov
from typing import Any
def with_float_weights(program: Any) -> Any:
    """Its module, which quantizes each stored weight again."""
    import torch
    model, qd = program.module(), torch.ops.quantized_decomposed
    graph, fetch = model.graph, torch.fx.Interpreter(model).fetch_attr
    plain = qd.dequantize_per_tensor.default, qd.dequantize_per_channel.default
    for node in [x for x in graph.nodes if x.target in plain and x.args[0].op == "get_attr"]:
        reals = node.target(*torch.fx.map_arg(node.args, lambda x: fetch(str(x.target))))
        model.register_buffer(name := f"{node.name}_reals", reals)
        inverse = getattr(qd, node.target.__name__[2:].partition(".")[0]).default
        with graph.inserting_before(node):
            weight = graph.get_attr(name)
            if node.args[-1] == torch.int32:  # a bias, which the converter quantizes itself
                node.replace_all_uses_with(weight)
                graph.erase_node(node)
            else:
                node.update_arg(0, graph.call_function(inverse, (weight, *node.args[1:])))
    model.recompile()
    return model
from typing import Any
import openvino as ov
def load(path: Any, options: dict[str, str]) -> Any:
    config = {
        "INFERENCE_PRECISION_HINT": "f32",  # By default it computes in half precision where it can.
        "INFERENCE_NUM_THREADS": int(options.get("threads", 1)),
        "EXECUTION_MODE_HINT": options["mode"].upper(),
    }
    compiled = ov.compile_model(path, "CPU", config)
    return lambda *xs: list(compiled(xs).to_tuple())
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('linear_t1_weight_scales', torch.ones((4,), dtype=torch.float32))
        self.register_buffer('linear_t1_weight_zero_points', torch.ones((4,), dtype=torch.int64))
        self.register_buffer('linear_t1_weight', torch.ones((2, 4), dtype=torch.int8))
    def forward(self, t0):
        t1 = F.linear(t0, qd.dequantize_per_channel(self.linear_t1_weight, self.linear_t1_weight_scales, self.linear_t1_weight_zero_points, 1, -128, 127, torch.int8), bias=None)
        return t1
inputs = [(torch.tensor([[0.99, 0.09, 0.41, 1.14], [0.66, 1.02, 1.31, 1.13]]),)]
model = Model().eval()
model.linear_t1_weight_scales = torch.tensor([0.0004, 0.001, 0.0004, 0.0009])
model.linear_t1_weight_zero_points = torch.tensor([0, 0, 0, 0])
model.linear_t1_weight = qd.quantize_per_channel(torch.tensor([[0.0012, 0.062, 0.0108, 0.0171], [-0.0128, 0.006, -0.0064, 0.0432]]), torch.tensor([0.0004, 0.001, 0.0004, 0.0009]), torch.tensor([0, 0, 0, 0]), 1, -128, 127, torch.int8)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0])
unfolded = with_float_weights(program)
arguments = program.example_inputs[0]
source = torch.export.export(unfolded, arguments)
converted = ov.convert_model(source)
converted.reshape({0: [2, 4]})
run = load(converted, {'mode': 'performance'})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[0])
right = model(*inputs[0])
torch.testing.assert_close(got, right, rtol=0, atol=0.000208)
