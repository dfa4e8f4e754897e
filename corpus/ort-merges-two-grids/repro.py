"""onnxruntime: The optimizer merges two quantize steps in a row into one, on a grid of its own.
Seen on onnxruntime 1.20.1 and 1.32.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import numpy as np
from typing import Any
import onnxruntime
def load(path: Any, options: dict[str, str]) -> Any:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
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
    helper.make_node('Constant', [], ['/Constant_output_0'], value=numpy_helper.from_array(np.array(0, 'uint8'), '')),
    helper.make_node('Constant', [], ['/Constant_1_output_0'], value=numpy_helper.from_array(np.array(0.02, 'float32'), '')),
    helper.make_node('QuantizeLinear', ['input0', '/Constant_1_output_0', '/Constant_output_0'], ['/QuantizeLinear_output_0']),
    helper.make_node('Cast', ['/QuantizeLinear_output_0'], ['/Cast_output_0'], to=2),
    helper.make_node('Constant', [], ['/Constant_2_output_0'], value=numpy_helper.from_array(np.array(0.02, 'float32'), '')),
    helper.make_node('Constant', [], ['/Constant_3_output_0'], value=numpy_helper.from_array(np.array(0, 'uint8'), '')),
    helper.make_node('DequantizeLinear', ['/Cast_output_0', '/Constant_2_output_0', '/Constant_3_output_0'], ['/DequantizeLinear_output_0']),
    helper.make_node('Constant', [], ['/Constant_4_output_0'], value=numpy_helper.from_array(np.array(0, 'uint8'), '')),
    helper.make_node('Constant', [], ['/Constant_5_output_0'], value=numpy_helper.from_array(np.array(0.01, 'float32'), '')),
    helper.make_node('QuantizeLinear', ['/DequantizeLinear_output_0', '/Constant_5_output_0', '/Constant_4_output_0'], ['/QuantizeLinear_1_output_0']),
    helper.make_node('Cast', ['/QuantizeLinear_1_output_0'], ['/Cast_1_output_0'], to=2),
    helper.make_node('Constant', [], ['/Constant_6_output_0'], value=numpy_helper.from_array(np.array(0.01, 'float32'), '')),
    helper.make_node('Constant', [], ['/Constant_7_output_0'], value=numpy_helper.from_array(np.array(0, 'uint8'), '')),
    helper.make_node('DequantizeLinear', ['/Cast_1_output_0', '/Constant_6_output_0', '/Constant_7_output_0'], ['17']),
]
constants = []
graph = helper.make_graph(nodes, 'graph', [helper.make_tensor_value_info('input0', TensorProto.FLOAT, [2, 2])], [helper.make_tensor_value_info('17', TensorProto.FLOAT, [2, 2])], constants)
converted = helper.make_model(graph, opset_imports=[helper.make_opsetid('', 20)], ir_version=9).SerializeToString()
inputs = [[np.array([[1.6334352, 1.2137331], [2.574929, 2.4841826]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'optimize': 'true'})
results = [run(*xs) for xs in inputs]
got = results[0][0]
right = np.array([[1.64, 1.22], [2.55, 2.48]], 'float32')
np.testing.assert_allclose(got, right, rtol=0, atol=1.28e-06)
