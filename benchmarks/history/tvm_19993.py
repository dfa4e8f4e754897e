"""The ONNX frontend ignores the output type of QuantizeLinear and gives unsigned values."""

import numpy as np
import tvm
from onnx import TensorProto, helper, numpy_helper
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

x = np.array([[-4, -1, 3]], np.float32)
graph = helper.make_graph(
    [helper.make_node("QuantizeLinear", ["x", "scale"], ["y"], output_dtype=TensorProto.INT8)],
    "model",
    [helper.make_tensor_value_info("x", TensorProto.FLOAT, x.shape)],
    [helper.make_tensor_value_info("y", TensorProto.INT8, x.shape)],
    [numpy_helper.from_array(np.array(0.5, np.float32), "scale")],
)
module = from_onnx(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]))
machine = relax.VirtualMachine(tvm.compile(module, target="llvm"), tvm.cpu())
got = machine["main"](tvm.runtime.tensor(x)).numpy()
np.testing.assert_array_equal(got, np.array([[-8, -2, 6]], np.int8), strict=True)
