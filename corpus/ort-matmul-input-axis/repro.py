"""onnxruntime: The optimizer fuses a MatMul whose weight has a scale for each input channel into MatMulIntegerToFloat.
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
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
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
    helper.make_node('Constant', [], ['onnx::QuantizeLinear_4'], value=numpy_helper.from_array(np.array(0.03, 'float32'), '')),
    helper.make_node('Constant', [], ['onnx::QuantizeLinear_5'], value=numpy_helper.from_array(np.array(0, 'uint8'), '')),
    helper.make_node('QuantizeLinear', ['input0', 'onnx::QuantizeLinear_4', 'onnx::QuantizeLinear_5'], ['/QuantizeLinear_output_0']),
    helper.make_node('DequantizeLinear', ['/QuantizeLinear_output_0', 'onnx::QuantizeLinear_4', 'onnx::QuantizeLinear_5'], ['/DequantizeLinear_output_0']),
    helper.make_node('DequantizeLinear', ['linear_t10_weight', 'linear_t10_weight_scales', 'linear_t10_weight_zeros'], ['/DequantizeLinear_1_output_0'], axis=1),
    helper.make_node('Transpose', ['/DequantizeLinear_1_output_0'], ['/Transpose_output_0'], perm=[1, 0]),
    helper.make_node('MatMul', ['/DequantizeLinear_output_0', '/Transpose_output_0'], ['10']),
]
constants = [numpy_helper.from_array(np.array([[40, -8, 57, -31], [-12, 38, -11, -42]], 'int8'), 'linear_t10_weight'), numpy_helper.from_array(np.array([0.008, 0.008, 0.008, 0.008], 'float32'), 'linear_t10_weight_scales'), numpy_helper.from_array(np.array([0, 0, 0, 0], 'int8'), 'linear_t10_weight_zeros')]
graph = helper.make_graph(nodes, 'graph', [helper.make_tensor_value_info('input0', TensorProto.FLOAT, [2, 4])], [helper.make_tensor_value_info('10', TensorProto.FLOAT, [2, 2])], constants)
converted = helper.make_model(graph, opset_imports=[helper.make_opsetid('', 20)], ir_version=9).SerializeToString()
inputs = [[np.array([[0.12, 2.79, 1.8, 2.1], [0.18, 1.29, 1.53, 0.36]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'optimize': 'true'})
results = [run(*xs) for xs in inputs]
