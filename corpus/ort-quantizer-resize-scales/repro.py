"""onnxruntime-quantizer: quantize_static quantizes the arithmetic that gives a Resize its scales, which then become zero.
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
    helper.make_node('Constant', [], ['/Constant_output_0'], value=numpy_helper.from_array(np.array(1.0, 'float32'), '')),
    helper.make_node('Constant', [], ['/Constant_1_output_0'], value=numpy_helper.from_array(np.array(3.14, 'float32'), '')),
    helper.make_node('Constant', [], ['/Constant_2_output_0'], value=numpy_helper.from_array(np.array(1.071, 'float32'), '')),
    helper.make_node('Constant', [], ['onnx::Unsqueeze_7'], value=numpy_helper.from_array(np.array([0], 'int64'), '')),
    helper.make_node('Constant', [], ['onnx::Unsqueeze_9'], value=numpy_helper.from_array(np.array([0], 'int64'), '')),
    helper.make_node('Constant', [], ['onnx::Unsqueeze_11'], value=numpy_helper.from_array(np.array([0], 'int64'), '')),
    helper.make_node('Constant', [], ['/Constant_3_output_0'], value=numpy_helper.from_array(np.array([0], 'int64'), '')),
    helper.make_node('Constant', [], ['/Constant_4_output_0'], value=numpy_helper.from_array(np.array([0], 'int64'), '')),
    helper.make_node('Constant', [], ['/Constant_5_output_0'], value=numpy_helper.from_array(np.array([2], 'int64'), '')),
    helper.make_node('Shape', ['input0'], ['/Shape_output_0']),
    helper.make_node('Floor', ['/Constant_output_0'], ['/Floor_output_0']),
    helper.make_node('Floor', ['/Constant_1_output_0'], ['/Floor_1_output_0']),
    helper.make_node('Floor', ['/Constant_2_output_0'], ['/Floor_2_output_0']),
    helper.make_node('Slice', ['/Shape_output_0', '/Constant_4_output_0', '/Constant_5_output_0', '/Constant_3_output_0'], ['/Slice_output_0']),
    helper.make_node('Unsqueeze', ['/Floor_output_0', 'onnx::Unsqueeze_7'], ['/Unsqueeze_output_0']),
    helper.make_node('Unsqueeze', ['/Floor_1_output_0', 'onnx::Unsqueeze_9'], ['/Unsqueeze_1_output_0']),
    helper.make_node('Unsqueeze', ['/Floor_2_output_0', 'onnx::Unsqueeze_11'], ['/Unsqueeze_2_output_0']),
    helper.make_node('QuantizeLinear', ['/Unsqueeze_output_0', '/Unsqueeze_output_0_scale', '/Unsqueeze_output_0_zero_point'], ['/Unsqueeze_output_0_QuantizeLinear_Output']),
    helper.make_node('QuantizeLinear', ['/Unsqueeze_1_output_0', '/Unsqueeze_1_output_0_scale', '/Unsqueeze_1_output_0_zero_point'], ['/Unsqueeze_1_output_0_QuantizeLinear_Output']),
    helper.make_node('QuantizeLinear', ['/Unsqueeze_2_output_0', '/Unsqueeze_2_output_0_scale', '/Unsqueeze_2_output_0_zero_point'], ['/Unsqueeze_2_output_0_QuantizeLinear_Output']),
    helper.make_node('DequantizeLinear', ['/Unsqueeze_output_0_QuantizeLinear_Output', '/Unsqueeze_output_0_scale', '/Unsqueeze_output_0_zero_point'], ['/Unsqueeze_output_0_DequantizeLinear_Output']),
    helper.make_node('DequantizeLinear', ['/Unsqueeze_1_output_0_QuantizeLinear_Output', '/Unsqueeze_1_output_0_scale', '/Unsqueeze_1_output_0_zero_point'], ['/Unsqueeze_1_output_0_DequantizeLinear_Output']),
    helper.make_node('DequantizeLinear', ['/Unsqueeze_2_output_0_QuantizeLinear_Output', '/Unsqueeze_2_output_0_scale', '/Unsqueeze_2_output_0_zero_point'], ['/Unsqueeze_2_output_0_DequantizeLinear_Output']),
    helper.make_node('Concat', ['/Unsqueeze_output_0_DequantizeLinear_Output', '/Unsqueeze_1_output_0_DequantizeLinear_Output', '/Unsqueeze_2_output_0_DequantizeLinear_Output'], ['/Concat_output_0'], axis=0),
    helper.make_node('QuantizeLinear', ['/Concat_output_0', '/Concat_output_0_scale', '/Concat_output_0_zero_point'], ['/Concat_output_0_QuantizeLinear_Output']),
    helper.make_node('DequantizeLinear', ['/Concat_output_0_QuantizeLinear_Output', '/Concat_output_0_scale', '/Concat_output_0_zero_point'], ['/Concat_output_0_DequantizeLinear_Output']),
    helper.make_node('Cast', ['/Concat_output_0_DequantizeLinear_Output'], ['/Cast_output_0'], to=7),
    helper.make_node('Concat', ['/Slice_output_0', '/Cast_output_0'], ['/Concat_1_output_0'], axis=0),
    helper.make_node('Resize', ['input0', '', '', '/Concat_1_output_0'], ['23'], coordinate_transformation_mode=b'asymmetric', cubic_coeff_a=-0.75, mode=b'nearest', nearest_mode=b'floor'),
]
constants = [numpy_helper.from_array(np.array(0, 'int8'), '/Unsqueeze_output_0_zero_point'), numpy_helper.from_array(np.array(0.007874016, 'float32'), '/Unsqueeze_output_0_scale'), numpy_helper.from_array(np.array(0, 'int8'), '/Unsqueeze_1_output_0_zero_point'), numpy_helper.from_array(np.array(0.023622047, 'float32'), '/Unsqueeze_1_output_0_scale'), numpy_helper.from_array(np.array(0, 'int8'), '/Unsqueeze_2_output_0_zero_point'), numpy_helper.from_array(np.array(0.007874016, 'float32'), '/Unsqueeze_2_output_0_scale'), numpy_helper.from_array(np.array(0, 'int8'), '/Concat_output_0_zero_point'), numpy_helper.from_array(np.array(0.023622047, 'float32'), '/Concat_output_0_scale')]
graph = helper.make_graph(nodes, 'graph', [helper.make_tensor_value_info('input0', TensorProto.FLOAT, [1, 1, 1, 2, 9])], [helper.make_tensor_value_info('23', TensorProto.FLOAT, ['Resize23_dim_0', 'Resize23_dim_1', 'Resize23_dim_2', 'Resize23_dim_3', 'Resize23_dim_4'])], constants)
converted = helper.make_model(graph, opset_imports=[helper.make_opsetid('', 20)], ir_version=9).SerializeToString()
inputs = [[np.array([[[[[-3.58, -20.4, -19.0, -0.754, 2.45, -8.67, -4.9, -15.3, -3.2], [-3.58, -20.4, -19.0, -0.754, 2.45, -8.67, -4.9, -15.3, -3.2]]]]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'optimize': 'true'})
results = [run(*xs) for xs in inputs]
