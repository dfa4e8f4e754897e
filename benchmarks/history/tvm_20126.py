"""Relax refuses to quantize or dequantize a tensor of rank zero."""

import numpy as np
import tvm
from onnx import TensorProto, helper, numpy_helper
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

x = np.array(9, np.int8)
graph = helper.make_graph(
    [helper.make_node("DequantizeLinear", ["x", "scale", "zero"], ["y"])],
    "model",
    [helper.make_tensor_value_info("x", TensorProto.INT8, x.shape)],
    [helper.make_tensor_value_info("y", TensorProto.FLOAT, x.shape)],
    [
        numpy_helper.from_array(np.array(0.5, np.float32), "scale"),
        numpy_helper.from_array(np.array(-3, np.int8), "zero"),
    ],
)
module = from_onnx(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]))
machine = relax.VirtualMachine(tvm.compile(module, target="llvm"), tvm.cpu())
got = machine["main"](tvm.runtime.tensor(x)).numpy()
np.testing.assert_array_equal(got, np.array(6, np.float32), strict=True)
