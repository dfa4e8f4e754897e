"""onnxruntime: The optimizer fuses a convolution whose weight has a scale for each input channel into QLinearConv.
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
    helper.make_node('QuantizeLinear', ['input0', 'val_1', 'val_0'], ['quantize_per_tensor'], axis=1),
    helper.make_node('DequantizeLinear', ['quantize_per_tensor', 'val_1', 'val_0'], ['dequantize_per_tensor'], axis=1),
    helper.make_node('DequantizeLinear', ['conv3d_t7_weight', 'val_3', 'val_4'], ['dequantize_per_channel'], axis=1),
    helper.make_node('Conv', ['dequantize_per_tensor', 'dequantize_per_channel'], ['conv3d'], group=1, pads=[0, 0, 0, 0, 0, 0], auto_pad=b'NOTSET', strides=[1, 1, 1], dilations=[1, 1, 1], kernel_shape=[2, 1, 1]),
    helper.make_node('QuantizeLinear', ['conv3d', 'val_12', 'val_0'], ['quantize_per_tensor_1'], axis=1),
    helper.make_node('DequantizeLinear', ['quantize_per_tensor_1', 'val_12', 'val_0'], ['dequantize_per_tensor_1'], axis=1),
]
constants = [numpy_helper.from_array(np.array([[[[[-14]], [[33]]], [[[5]], [[-60]]]]], 'int8'), 'conv3d_t7_weight'), numpy_helper.from_array(np.array([0.004, 0.004], 'float32'), 'val_3'), numpy_helper.from_array(np.array([0, 0], 'int8'), 'val_4'), numpy_helper.from_array(np.array(0, 'uint8'), 'val_0'), numpy_helper.from_array(np.array(0.5, 'float32'), 'val_1'), numpy_helper.from_array(np.array(0.2, 'float32'), 'val_12')]
graph = helper.make_graph(nodes, 'graph', [helper.make_tensor_value_info('input0', TensorProto.FLOAT, [1, 2, 2, 1, 2])], [helper.make_tensor_value_info('dequantize_per_tensor_1', TensorProto.FLOAT, [1, 1, 1, 1, 2])], constants)
converted = helper.make_model(graph, opset_imports=[helper.make_opsetid('', 20)], ir_version=10).SerializeToString()
inputs = [[np.array([[[[[25.0, 18.0]], [[18.5, 11.5]]], [[[22.5, 16.5]], [[16.0, 10.0]]]]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'optimize': 'true'})
results = [run(*xs) for xs in inputs]
