"""The TFLite frontend fails on float16 weights, as it calls a cast that does not exist."""

import flatbuffers
import numpy as np
import tflite
import tvm
from ai_edge_litert import schema_py_generated as schema
from tvm import relax
from tvm.relax.frontend.tflite import from_tflite

x, weight = np.ones(4, np.float32), np.array([0.5, -1, 2, 3], np.float16)
tensors = [schema.TensorT(shape=[4], name=name) for name in ("x", "half", "weight", "y")]
tensors[1].type, tensors[1].buffer = schema.TensorType.FLOAT16, 1
dequantize = schema.OperatorT(opcodeIndex=0, inputs=[1], outputs=[2])
add = schema.OperatorT(opcodeIndex=1, inputs=[0, 2], outputs=[3])
add.builtinOptionsType, add.builtinOptions = schema.BuiltinOptions.AddOptions, schema.AddOptionsT()
codes = [schema.BuiltinOperator.DEQUANTIZE, schema.BuiltinOperator.ADD]
model = schema.ModelT(
    version=3,
    operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=c, builtinCode=c) for c in codes],
    subgraphs=[schema.SubGraphT(tensors, [0], [3], [dequantize, add])],
    buffers=[schema.BufferT(), schema.BufferT(weight.view(np.uint8))],
)
builder = flatbuffers.Builder()
builder.Finish(model.Pack(builder), b"TFL3")
module = from_tflite(tflite.Model.GetRootAsModel(bytes(builder.Output()), 0))
machine = relax.VirtualMachine(tvm.compile(module, target="llvm"), tvm.cpu())
got = machine["main"](tvm.runtime.tensor(x)).numpy()
np.testing.assert_array_equal(got, x + weight)
