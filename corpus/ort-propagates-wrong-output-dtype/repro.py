"""onnxruntime: From opset 21, the optimizer inserts a QuantizeLinear whose output_dtype contradicts its zero point.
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
    helper.make_node('Constant', [], ['onnx::QuantizeLinear_7'], value=numpy_helper.from_array(np.array(0.1, 'float32'), '')),
    helper.make_node('Constant', [], ['onnx::QuantizeLinear_8'], value=numpy_helper.from_array(np.array(0, 'int8'), '')),
    helper.make_node('QuantizeLinear', ['input1', 'onnx::QuantizeLinear_7', 'onnx::QuantizeLinear_8'], ['/QuantizeLinear_output_0']),
    helper.make_node('DequantizeLinear', ['/QuantizeLinear_output_0', 'onnx::QuantizeLinear_7', 'onnx::QuantizeLinear_8'], ['/DequantizeLinear_output_0']),
    helper.make_node('Mul', ['/DequantizeLinear_output_0', 'rotary_t11_cos'], ['/Mul_output_0']),
    helper.make_node('DequantizeLinear', ['/QuantizeLinear_output_0', 'onnx::QuantizeLinear_7', 'onnx::QuantizeLinear_8'], ['/DequantizeLinear_1_output_0']),
    helper.make_node('Constant', [], ['/Constant_output_0'], value=numpy_helper.from_array(np.array([3], 'int64'), '')),
    helper.make_node('Constant', [], ['/Constant_1_output_0'], value=numpy_helper.from_array(np.array([1], 'int64'), '')),
    helper.make_node('Constant', [], ['/Constant_2_output_0'], value=numpy_helper.from_array(np.array([9223372036854775807], 'int64'), '')),
    helper.make_node('Constant', [], ['/Constant_3_output_0'], value=numpy_helper.from_array(np.array([1], 'int64'), '')),
    helper.make_node('Slice', ['/DequantizeLinear_1_output_0', '/Constant_1_output_0', '/Constant_2_output_0', '/Constant_output_0', '/Constant_3_output_0'], ['/Slice_output_0']),
    helper.make_node('Neg', ['/Slice_output_0'], ['/Neg_output_0']),
    helper.make_node('DequantizeLinear', ['/QuantizeLinear_output_0', 'onnx::QuantizeLinear_7', 'onnx::QuantizeLinear_8'], ['/DequantizeLinear_2_output_0']),
    helper.make_node('Constant', [], ['/Constant_4_output_0'], value=numpy_helper.from_array(np.array([3], 'int64'), '')),
    helper.make_node('Constant', [], ['/Constant_5_output_0'], value=numpy_helper.from_array(np.array([0], 'int64'), '')),
    helper.make_node('Constant', [], ['/Constant_6_output_0'], value=numpy_helper.from_array(np.array([1], 'int64'), '')),
    helper.make_node('Constant', [], ['/Constant_7_output_0'], value=numpy_helper.from_array(np.array([1], 'int64'), '')),
    helper.make_node('Slice', ['/DequantizeLinear_2_output_0', '/Constant_5_output_0', '/Constant_6_output_0', '/Constant_4_output_0', '/Constant_7_output_0'], ['/Slice_1_output_0']),
    helper.make_node('Concat', ['/Neg_output_0', '/Slice_1_output_0'], ['/Concat_output_0'], axis=-1),
    helper.make_node('Mul', ['/Concat_output_0', 'rotary_t11_sin'], ['/Mul_1_output_0']),
    helper.make_node('Add', ['/Mul_output_0', '/Mul_1_output_0'], ['/Add_output_0']),
    helper.make_node('Constant', [], ['onnx::QuantizeLinear_40'], value=numpy_helper.from_array(np.array(0.03, 'float32'), '')),
    helper.make_node('QuantizeLinear', ['/Add_output_0', 'onnx::QuantizeLinear_40', 'onnx::QuantizeLinear_8'], ['/QuantizeLinear_1_output_0']),
    helper.make_node('DequantizeLinear', ['/QuantizeLinear_1_output_0', 'onnx::QuantizeLinear_40', 'onnx::QuantizeLinear_8'], ['42']),
]
constants = [numpy_helper.from_array(np.array([[-0.748, -0.748], [0.154, 0.154]], 'float32'), 'rotary_t11_cos'), numpy_helper.from_array(np.array([[-0.664, -0.664], [-0.988, -0.988]], 'float32'), 'rotary_t11_sin')]
graph = helper.make_graph(nodes, 'graph', [helper.make_tensor_value_info('input1', TensorProto.FLOAT, [1, 2, 2, 2])], [helper.make_tensor_value_info('42', TensorProto.FLOAT, [1, 2, 2, 2])], constants)
converted = helper.make_model(graph, opset_imports=[helper.make_opsetid('', 21)], ir_version=10).SerializeToString()
inputs = [[np.array([[0.02, 0.58], [0.28, 0.06]], 'float32'), np.array([[[[0.8, -1.8], [0.9, 0.8]], [[-4.3, 0.3], [1.0, 0.2]]]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'optimize': 'true'})
results = [run(*xs) for xs in inputs]
