"""onnxruntime: The optimizer quantizes a float bias to int32, and loses one that does not fit.
Seen on onnxruntime 1.23.0 and 1.32.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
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
    helper.make_node('DequantizeLinear', ['_frozen_param0', 'val_0', 'val_1'], ['dequantize_per_channel'], axis=0),
    helper.make_node('QuantizeLinear', ['input0', 'val_3', 'val_2'], ['quantize_per_tensor'], axis=1),
    helper.make_node('DequantizeLinear', ['quantize_per_tensor', 'val_3', 'val_2'], ['dequantize_per_tensor'], axis=1),
    helper.make_node('Conv', ['dequantize_per_tensor', 'dequantize_per_channel', 'conv2d_t1.bias'], ['conv2d'], group=1, pads=[0, 0, 0, 0], auto_pad=b'NOTSET', strides=[1, 1], dilations=[1, 1], kernel_shape=[1, 1]),
    helper.make_node('QuantizeLinear', ['conv2d', 'val_6', 'val_5'], ['quantize_per_tensor_1'], axis=1),
    helper.make_node('DequantizeLinear', ['quantize_per_tensor_1', 'val_6', 'val_5'], ['dequantize_per_tensor_1'], axis=1),
]
constants = [numpy_helper.from_array(np.array([0.454, -0.23, 0.102, 0.446, -0.424, -0.619, -0.0858, -0.334], 'float32'), 'conv2d_t1.bias'), numpy_helper.from_array(np.array([[[[-63]], [[0]], [[0]], [[0]], [[0]], [[0]], [[0]], [[0]]], [[[0]], [[63]], [[0]], [[0]], [[0]], [[0]], [[0]], [[0]]], [[[0]], [[0]], [[-64]], [[0]], [[0]], [[0]], [[0]], [[0]]], [[[0]], [[0]], [[0]], [[63]], [[0]], [[0]], [[0]], [[0]]], [[[0]], [[0]], [[0]], [[0]], [[63]], [[0]], [[0]], [[0]]], [[[0]], [[0]], [[0]], [[0]], [[0]], [[63]], [[0]], [[0]]], [[[0]], [[0]], [[0]], [[0]], [[0]], [[0]], [[0]], [[0]]], [[[0]], [[0]], [[0]], [[0]], [[0]], [[0]], [[0]], [[63]]]], 'int8'), '_frozen_param0'), numpy_helper.from_array(np.array([0.0037648662, 0.02031326, 0.002192866, 0.0028816126, 0.007494016, 0.0048110993, 1.1920929e-07, 0.0061854804], 'float32'), 'val_0'), numpy_helper.from_array(np.array([0, 0, 0, 0, 0, 0, 0, 0], 'int8'), 'val_1'), numpy_helper.from_array(np.array(-30286, 'int16'), 'val_2'), numpy_helper.from_array(np.array(2.2679484e-05, 'float32'), 'val_3'), numpy_helper.from_array(np.array(-15529, 'int16'), 'val_5'), numpy_helper.from_array(np.array(3.236208e-05, 'float32'), 'val_6')]
graph = helper.make_graph(nodes, 'graph', [helper.make_tensor_value_info('input0', TensorProto.FLOAT, [1, 8, 2, 1])], [helper.make_tensor_value_info('dequantize_per_tensor_1', TensorProto.FLOAT, [1, 8, 2, 1])], constants)
converted = helper.make_model(graph, opset_imports=[helper.make_opsetid('', 22)], ir_version=10).SerializeToString()
inputs = [[np.array([[[[1.43], [-0.0217]], [[1.39], [0.177]], [[1.38], [0.783]], [[-0.0563], [1.41]], [[0.14], [0.875]], [[0.2], [0.69]], [[0.876], [0.914]], [[0.157], [0.164]]]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'optimize': 'true'})
results = [run(*xs) for xs in inputs]
got = results[0][0]
right = np.array([[[[0.11482066], [0.4591532]], [[1.5488492], [-0.0034951046]], [[-0.09168177], [-0.007896348]], [[0.43578777], [0.70196587]], [[-0.35789225], [-0.010906021]], [[-0.55788994], [-0.40986574]], [[-0.08579188], [-0.08579188]], [[-0.27281234], [-0.27009392]]]], 'float32')
np.testing.assert_allclose(got, right, rtol=0, atol=3.38e-05)
