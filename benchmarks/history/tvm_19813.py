"""The TFLite frontend fails on a fake quantize op, as it calls a function that does not exist."""

import flatbuffers
import numpy as np
import tflite
import tvm
from ai_edge_litert import schema_py_generated as schema
from tvm import relax
from tvm.relax.frontend.tflite import from_tflite

x = np.array([-1, 0.7, 3.1, 200], np.float32)
tensors = [schema.TensorT(shape=[4], name=name) for name in ("x", "y")]
op = schema.OperatorT(inputs=[0], outputs=[1])
op.builtinOptionsType = schema.BuiltinOptions.FakeQuantOptions
op.builtinOptions = schema.FakeQuantOptionsT(min=0, max=127.5, numBits=8)
code = schema.BuiltinOperator.FAKE_QUANT
model = schema.ModelT(
    version=3,
    operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code)],
    subgraphs=[schema.SubGraphT(tensors, [0], [1], [op])],
    buffers=[schema.BufferT()],
)
builder = flatbuffers.Builder()
builder.Finish(model.Pack(builder), b"TFL3")
module = from_tflite(tflite.Model.GetRootAsModel(bytes(builder.Output()), 0))
machine = relax.VirtualMachine(tvm.compile(module, target="llvm"), tvm.cpu())
got = machine["main"](tvm.runtime.tensor(x)).numpy()
np.testing.assert_array_equal(got, [0, 0.5, 3, 127.5])
