"""onnxruntime: On aarch64 with float16 arithmetic, Gelu is up to eight units in the last place off.
Seen on onnxruntime 1.32.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken.
Run it there: aarch64/python - < repro.py"""
import os, platform, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
assert platform.machine() == 'aarch64', 'It needs that CPU.'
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
    helper.make_node('Cast', ['input0'], ['_to_copy'], to=10),
    helper.make_node('Gelu', ['_to_copy'], ['gelu'], approximate=b'none'),
    helper.make_node('Cast', ['gelu'], ['_to_copy_1'], to=1),
]
constants = []
graph = helper.make_graph(nodes, 'graph', [helper.make_tensor_value_info('input0', TensorProto.FLOAT, [3, 4])], [helper.make_tensor_value_info('_to_copy_1', TensorProto.FLOAT, [3, 4])], constants)
converted = helper.make_model(graph, opset_imports=[helper.make_opsetid('', 20)], ir_version=10).SerializeToString()
inputs = [[np.array([[-0.506, -1.22, 0.807, 0.0295], [0.41, 0.232, 0.147, 1.0], [0.00179, -0.881, 0.998, -0.163]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'optimize': 'true'})
results = [run(*xs) for xs in inputs]
got = results[0][0]
right = np.array([[-0.1550293, -0.13574219, 0.6376953, 0.015090942], [0.27026367, 0.1373291, 0.082092285, 0.8413086], [0.00089645386, -0.16662598, 0.83935547, -0.07092285]], 'float32')
np.testing.assert_allclose(got[2, 0], right[2, 0], rtol=0, atol=3.85e-06)
