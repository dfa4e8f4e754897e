"""onnxruntime: A linear Resize over one axis gives NaN in a row beside one that holds an infinity.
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
    helper.make_node('Shape', ['input1'], ['/Shape_output_0']),
    helper.make_node('Constant', [], ['/Constant_output_0'], value=numpy_helper.from_array(np.array([0], 'int64'), '')),
    helper.make_node('Constant', [], ['/Constant_1_output_0'], value=numpy_helper.from_array(np.array([0], 'int64'), '')),
    helper.make_node('Constant', [], ['/Constant_2_output_0'], value=numpy_helper.from_array(np.array([2], 'int64'), '')),
    helper.make_node('Slice', ['/Shape_output_0', '/Constant_1_output_0', '/Constant_2_output_0', '/Constant_output_0'], ['/Slice_output_0']),
    helper.make_node('Constant', [], ['/Constant_3_output_0'], value=numpy_helper.from_array(np.array([1], 'int64'), '')),
    helper.make_node('Concat', ['/Slice_output_0', '/Constant_3_output_0'], ['/Concat_output_0'], axis=0),
    helper.make_node('Resize', ['input1', '', '', '/Concat_output_0'], ['13'], coordinate_transformation_mode=b'half_pixel', cubic_coeff_a=-0.75, mode=b'linear', nearest_mode=b'floor'),
]
constants = []
graph = helper.make_graph(nodes, 'graph', [helper.make_tensor_value_info('input1', TensorProto.FLOAT, [2, 4, 4])], [helper.make_tensor_value_info('13', TensorProto.FLOAT, [2, 4, 1])], constants)
converted = helper.make_model(graph, opset_imports=[helper.make_opsetid('', 20)], ir_version=9).SerializeToString()
inputs = [[np.array([[[[0.0, 5.12]], [[0.0, 2.88]]]], 'float32'), np.array([[[0.0, 0.0, 0.0, 0.0], [0.133, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 1.36, 0.0]], [[-np.inf, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0], [0.0, np.inf, -np.inf, 0.0], [np.inf, -np.inf, 0.0, -np.inf]]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'optimize': 'true'})
results = [run(*xs) for xs in inputs]
got = results[0][0]
right = np.array([[[0.0], [0.0], [0.0], [0.68]], [[0.0], [0.0], [np.nan], [-np.inf]]], 'float32')
np.testing.assert_allclose(got[0, 1, 0], right[0, 1, 0], rtol=0, atol=3.84e-07)
