"""onnxruntime: A matmul of a transposed matrix and a vector gives wrong values after optimizing.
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
    helper.make_node('Transpose', ['input0'], ['transpose'], perm=[1, 0]),
    helper.make_node('MatMul', ['transpose', 'input1'], ['matmul']),
]
constants = []
graph = helper.make_graph(nodes, 'graph', [helper.make_tensor_value_info('input0', TensorProto.FLOAT, [2, 2]), helper.make_tensor_value_info('input1', TensorProto.FLOAT, [2])], [helper.make_tensor_value_info('matmul', TensorProto.FLOAT, [2])], constants)
converted = helper.make_model(graph, opset_imports=[helper.make_opsetid('', 20)], ir_version=10).SerializeToString()
inputs = [[np.array([[-2.04e-05, 0.000377], [7.9e-05, 0.000967]], 'float32'), np.array([-6.03e-05, 0.000443], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'optimize': 'true'})
results = [run(*xs) for xs in inputs]
got = results[0][0]
right = np.array([3.6227117e-08, 4.056479e-07], 'float32')
np.testing.assert_allclose(got, right, rtol=0, atol=2.69e-13)
