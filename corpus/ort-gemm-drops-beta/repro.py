"""onnxruntime: The optimizer fuses a Gemm into QGemm without its beta.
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
    helper.make_node('DequantizeLinear', ['constant_t11_quantized', 'constant_t11_quantized_scale', 'constant_t11_quantized_zero_point'], ['constant_t11']),
    helper.make_node('QuantizeLinear', ['input0', 'input0_scale', 'input0_zero_point'], ['input0_QuantizeLinear_Output']),
    helper.make_node('QuantizeLinear', ['input1', 'input1_scale', 'input1_zero_point'], ['input1_QuantizeLinear_Output']),
    helper.make_node('DequantizeLinear', ['input0_QuantizeLinear_Output', 'input0_scale', 'input0_zero_point'], ['input0_DequantizeLinear_Output']),
    helper.make_node('DequantizeLinear', ['input1_QuantizeLinear_Output', 'input1_scale', 'input1_zero_point'], ['input1_DequantizeLinear_Output']),
    helper.make_node('Gemm', ['input0_DequantizeLinear_Output', 'input1_DequantizeLinear_Output', 'constant_t11'], ['3_QuantizeLinear_Input'], alpha=1.0, beta=1.0),
    helper.make_node('QuantizeLinear', ['3_QuantizeLinear_Input', '3_scale', '3_zero_point'], ['3_QuantizeLinear_Output']),
    helper.make_node('DequantizeLinear', ['3_QuantizeLinear_Output', '3_scale', '3_zero_point'], ['3']),
]
constants = [numpy_helper.from_array(np.array(-48, 'int8'), 'input0_zero_point'), numpy_helper.from_array(np.array(0.013960784, 'float32'), 'input0_scale'), numpy_helper.from_array(np.array(-55, 'int8'), '3_zero_point'), numpy_helper.from_array(np.array(0.26013726, 'float32'), '3_scale'), numpy_helper.from_array(np.array(-128, 'int8'), 'input1_zero_point'), numpy_helper.from_array(np.array(0.04901961, 'float32'), 'input1_scale'), numpy_helper.from_array(np.array([34420], 'int32'), 'constant_t11_quantized'), numpy_helper.from_array(np.array([0.0001231834], 'float32'), 'constant_t11_quantized_scale'), numpy_helper.from_array(np.array(0, 'int32'), 'constant_t11_quantized_zero_point')]
graph = helper.make_graph(nodes, 'graph', [helper.make_tensor_value_info('input0', TensorProto.FLOAT, [2, 2]), helper.make_tensor_value_info('input1', TensorProto.FLOAT, [2, 1])], [helper.make_tensor_value_info('3', TensorProto.FLOAT, [2, 1])], constants)
converted = helper.make_model(graph, opset_imports=[helper.make_opsetid('', 20)], ir_version=9).SerializeToString()
inputs = [[np.array([[-0.525, -1.12], [1.46, 2.44]], 'float32'), np.array([[11.0], [12.5]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'optimize': 'true'})
results = [run(*xs) for xs in inputs]
got = results[0][0]
right = np.array([[-15.608235], [47.344982]], 'float32')
np.testing.assert_allclose(got, right, rtol=0, atol=3.28e-05)
