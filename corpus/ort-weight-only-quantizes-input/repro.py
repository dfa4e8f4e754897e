"""onnxruntime: The optimizer quantizes the float input of a layer of which only the weights are quantized.
Seen on onnxruntime 1.32.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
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
    helper.make_node('DequantizeLinear', ['linear_t1_weight', 'val_1', 'val_0'], ['dequantize_per_tensor'], axis=1),
    helper.make_node('Transpose', ['dequantize_per_tensor'], ['val_2'], perm=[1, 0]),
    helper.make_node('MatMul', ['input0', 'val_2'], ['linear']),
]
constants = [numpy_helper.from_array(np.array([[-7, 2, -1, 4], [0, 6, 6, 3]], 'int8'), 'linear_t1_weight'), numpy_helper.from_array(np.array(0, 'int8'), 'val_0'), numpy_helper.from_array(np.array(0.008, 'float32'), 'val_1')]
graph = helper.make_graph(nodes, 'graph', [helper.make_tensor_value_info('input0', TensorProto.FLOAT, [4])], [helper.make_tensor_value_info('linear', TensorProto.FLOAT, [2])], constants)
converted = helper.make_model(graph, opset_imports=[helper.make_opsetid('', 20)], ir_version=10).SerializeToString()
inputs = [[np.array([0.000561, 1.93e-05, 0.00123, 0.000317], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'optimize': 'true'})
results = [run(*xs) for xs in inputs]
got = results[0][0]
right = np.array([-3.0803203e-05, 6.75744e-05], 'float32')
np.testing.assert_allclose(got, right, rtol=0, atol=5.4e-11)
