"""onnxruntime: The optimizer fuses a Concat with float16 scales into QLinearConcat, which has none.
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
    helper.make_node('Constant', [], ['/Constant_output_0'], value=numpy_helper.from_array(np.array([0], 'int64'), '')),
    helper.make_node('Constant', [], ['/Constant_1_output_0'], value=numpy_helper.from_array(np.array([0], 'int64'), '')),
    helper.make_node('Cast', ['input0'], ['/Cast_output_0'], to=10),
    helper.make_node('Cast', ['input1'], ['/Cast_1_output_0'], to=10),
    helper.make_node('Unsqueeze', ['/Cast_output_0', '/Constant_output_0'], ['/Unsqueeze_output_0']),
    helper.make_node('Unsqueeze', ['/Cast_1_output_0', '/Constant_1_output_0'], ['/Unsqueeze_1_output_0']),
    helper.make_node('QuantizeLinear', ['/Unsqueeze_output_0', '/Unsqueeze_output_0_scale', '/Unsqueeze_output_0_zero_point'], ['/Unsqueeze_output_0_QuantizeLinear_Output']),
    helper.make_node('QuantizeLinear', ['/Unsqueeze_1_output_0', '/Unsqueeze_1_output_0_scale', '/Unsqueeze_1_output_0_zero_point'], ['/Unsqueeze_1_output_0_QuantizeLinear_Output']),
    helper.make_node('DequantizeLinear', ['/Unsqueeze_output_0_QuantizeLinear_Output', '/Unsqueeze_output_0_scale', '/Unsqueeze_output_0_zero_point'], ['/Unsqueeze_output_0_DequantizeLinear_Output']),
    helper.make_node('DequantizeLinear', ['/Unsqueeze_1_output_0_QuantizeLinear_Output', '/Unsqueeze_1_output_0_scale', '/Unsqueeze_1_output_0_zero_point'], ['/Unsqueeze_1_output_0_DequantizeLinear_Output']),
    helper.make_node('Concat', ['/Unsqueeze_output_0_DequantizeLinear_Output', '/Unsqueeze_1_output_0_DequantizeLinear_Output'], ['/Concat_output_0'], axis=0),
    helper.make_node('QuantizeLinear', ['/Concat_output_0', '/Concat_output_0_scale', '/Concat_output_0_zero_point'], ['/Concat_output_0_QuantizeLinear_Output']),
    helper.make_node('DequantizeLinear', ['/Concat_output_0_QuantizeLinear_Output', '/Concat_output_0_scale', '/Concat_output_0_zero_point'], ['/Concat_output_0_DequantizeLinear_Output']),
    helper.make_node('Cast', ['/Concat_output_0_DequantizeLinear_Output'], ['9'], to=1),
]
constants = [numpy_helper.from_array(np.array(-128, 'int8'), '/Unsqueeze_output_0_zero_point'), numpy_helper.from_array(np.array(0.0184, 'float16'), '/Unsqueeze_output_0_scale'), numpy_helper.from_array(np.array(-123, 'int8'), '/Unsqueeze_1_output_0_zero_point'), numpy_helper.from_array(np.array(0.012146, 'float16'), '/Unsqueeze_1_output_0_scale'), numpy_helper.from_array(np.array(-125, 'int8'), '/Concat_output_0_zero_point'), numpy_helper.from_array(np.array(0.01863, 'float16'), '/Concat_output_0_scale')]
graph = helper.make_graph(nodes, 'graph', [helper.make_tensor_value_info('input0', TensorProto.FLOAT, [2, 2]), helper.make_tensor_value_info('input1', TensorProto.FLOAT, [2, 2])], [helper.make_tensor_value_info('9', TensorProto.FLOAT, [2, 2, 2])], constants)
converted = helper.make_model(graph, opset_imports=[helper.make_opsetid('', 20)], ir_version=9).SerializeToString()
inputs = [[np.array([[0.285, 1.83], [4.69, 4.48]], 'float32'), np.array([[1.12, 3.04], [-0.0587, 1.9]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'optimize': 'true'})
results = [run(*xs) for xs in inputs]
