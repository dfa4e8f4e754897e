"""onnxruntime-quantizer: With QOperator, quantize_static gives integers to a cubic Resize, which fails on them.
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
    helper.make_node('Constant', [], ['/Constant_output_0'], value=numpy_helper.from_array(np.array([1.0, 1.0, 2.47, 2.47], 'float32'), '')),
    helper.make_node('QuantizeLinear', ['input0', 'input0_scale', 'input0_zero_point'], ['input0_quantized']),
    helper.make_node('QuantizeLinear', ['input1', 'input1_scale', 'input1_zero_point'], ['input1_quantized']),
    helper.make_node('QLinearAdd', ['input0_quantized', 'input0_scale', 'input0_zero_point', 'input1_quantized', 'input1_scale', 'input1_zero_point', '/Add_output_0_scale', '/Add_output_0_zero_point'], ['/Add_output_0_quantized'], domain='com.microsoft'),
    helper.make_node('Resize', ['/Add_output_0_quantized', '', '/Constant_output_0'], ['7_quantized'], coordinate_transformation_mode=b'half_pixel', cubic_coeff_a=-0.75, mode=b'cubic', nearest_mode=b'floor'),
    helper.make_node('DequantizeLinear', ['7_quantized', '/Add_output_0_scale', '/Add_output_0_zero_point'], ['7']),
]
constants = [numpy_helper.from_array(np.array(-128, 'int8'), '/Add_output_0_zero_point'), numpy_helper.from_array(np.array(0.024745097, 'float32'), '/Add_output_0_scale'), numpy_helper.from_array(np.array(-128, 'int8'), 'input0_zero_point'), numpy_helper.from_array(np.array(0.0044313725, 'float32'), 'input0_scale'), numpy_helper.from_array(np.array(-128, 'int8'), 'input1_zero_point'), numpy_helper.from_array(np.array(0.020313725, 'float32'), 'input1_scale')]
graph = helper.make_graph(nodes, 'graph', [helper.make_tensor_value_info('input0', TensorProto.FLOAT, [1, 1, 1, 1]), helper.make_tensor_value_info('input1', TensorProto.FLOAT, [1, 1, 1, 1])], [helper.make_tensor_value_info('7', TensorProto.FLOAT, [1, 1, 2, 2])], constants)
converted = helper.make_model(graph, opset_imports=[helper.make_opsetid('', 20), helper.make_opsetid('com.microsoft', 1)], ir_version=9).SerializeToString()
inputs = [[np.array([[[[1.13]]]], 'float32'), np.array([[[[5.18]]]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'optimize': 'true'})
results = [run(*xs) for xs in inputs]
