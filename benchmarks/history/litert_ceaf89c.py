"""An int16 linear layer without a bias overflows although it asks for a 64-bit accumulator."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter


def tensor(shape: list[int], dtype: int, scale: float, zero: int = 0) -> schema.TensorT:
    parameters = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero])
    return schema.TensorT(shape=shape, type=dtype, quantization=parameters)


x, weight = np.full((1, 1024), 30000, np.int16), np.full((2, 1024), 100, np.int8)
int8, int16 = schema.TensorType.INT8, schema.TensorType.INT16
tensors = [tensor([1, 1024], int16, 1e-4), tensor([2, 1024], int8, 0.01), tensor([1, 2], int16, 1)]
tensors[1].buffer = 1
op = schema.OperatorT(inputs=[0, 1, -1], outputs=[2])
op.builtinOptionsType = schema.BuiltinOptions.FullyConnectedOptions
op.builtinOptions = schema.FullyConnectedOptionsT(quantizedBiasType=schema.TensorType.INT64)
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
np.testing.assert_allclose(interpreter.get_tensor(2), 3072, atol=1)
