"""A static int8 linear layer goes to XNNPACK although its weights have a zero point."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter


def tensor(shape: list[int], dtype: int, scale: float, zero: int = 0) -> schema.TensorT:
    parameters = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero])
    return schema.TensorT(shape=shape, type=dtype, quantization=parameters)


x, weight = np.full((1, 8), 2, np.int8), np.full((2, 8), 9, np.int8)
int8 = schema.TensorType.INT8
tensors = [tensor([1, 8], int8, 0.5), tensor([2, 8], int8, 1, 5), tensor([1, 2], int8, 1)]
tensors[1].buffer = 1
op = schema.OperatorT(inputs=[0, 1, -1], outputs=[2])
op.builtinOptionsType = schema.BuiltinOptions.FullyConnectedOptions
op.builtinOptions = schema.FullyConnectedOptionsT()
code = schema.BuiltinOperator.FULLY_CONNECTED
model = schema.ModelT(
    version=3,
    operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code)],
    subgraphs=[schema.SubGraphT(tensors, [0], [2], [op])],
    buffers=[schema.BufferT(), schema.BufferT(weight.view(np.uint8).ravel())],
)
builder = flatbuffers.Builder()
builder.Finish(model.Pack(builder), b"TFL3")
interpreter = Interpreter(model_content=bytes(builder.Output()))
interpreter.allocate_tensors()
interpreter.set_tensor(0, x)
interpreter.invoke()
np.testing.assert_allclose(interpreter.get_tensor(2), 32, atol=1)
