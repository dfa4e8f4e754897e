"""onnxruntime: With per_channel, a MatMul with a constant of more than two axes gets zero points that its kernel refuses.
Seen on onnxruntime 1.32.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import numpy as np
from typing import Any
import onnxruntime
def load(path: Any, options: dict[str, str]) -> Any:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = int(options.get("threads", 1))
    if options.get("prepacking") == "false":
        settings.add_session_config_entry("session.disable_prepacking", "1")
    if options["optimize"] == "false":
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"])
    def run(*xs: Any) -> list[Any]:
        # The inputs are input0, input1 and so on. A scripted list becomes one ONNX sequence.
        feed = {x.name: xs[int(x.name[5:].partition(".")[0])] for x in session.get_inputs()}
        return [y for ys in session.run(None, feed) for y in (ys if type(ys) is list else [ys])]
    return run
from onnx import TensorProto, helper, numpy_helper
nodes = [
    helper.make_node('DynamicQuantizeLinear', ['input0'], ['input0_quantized', 'input0_scale', 'input0_zero_point']),
    helper.make_node('Mul', ['input0_scale', 'constant_t2_scale'], ['/MatMul_quant_scales_mul:0']),
    helper.make_node('MatMulInteger', ['input0_quantized', 'constant_t2_quantized', 'input0_zero_point', 'constant_t2_zero_point'], ['2_output_quantized']),
    helper.make_node('Cast', ['2_output_quantized'], ['2_output_quantized_cast_output'], to=1),
    helper.make_node('Mul', ['2_output_quantized_cast_output', '/MatMul_quant_scales_mul:0'], ['2']),
]
constants = [numpy_helper.from_array(np.array([0.1178125, 0.0459375], 'float32'), 'constant_t2_scale'), numpy_helper.from_array(np.array([0, 0], 'int8'), 'constant_t2_zero_point'), numpy_helper.from_array(np.array([[[[53, 64], [64, 43]]]], 'int8'), 'constant_t2_quantized')]
graph = helper.make_graph(nodes, 'graph', [helper.make_tensor_value_info('input0', TensorProto.FLOAT, [1, 1, 2, 2])], [helper.make_tensor_value_info('2', TensorProto.FLOAT, [1, 1, 2, 2])], constants)
converted = helper.make_model(graph, opset_imports=[helper.make_opsetid('', 20)], ir_version=9).SerializeToString()
inputs = [[np.array([[[[-2.12, -0.0707], [-2.12, -0.141]]]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'optimize': 'true'})
results = [run(*xs) for xs in inputs]
