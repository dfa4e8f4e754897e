"""Writes small ONNX files from a few nodes."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

node = helper.make_node


def fused(op, inputs, outputs=("y",), **attributes):
    return node(op, inputs, outputs, op.lower(), domain="com.microsoft", **attributes)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("float32")


def model_of(nodes, inputs, constants, outputs=("y",), opset=21):
    """`inputs` are arrays, of which only the shapes and the types are used."""
    ends = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    tensors = [numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()]
    outputs = outputs if isinstance(outputs, dict) else dict.fromkeys(outputs, TensorProto.FLOAT)
    results = [helper.make_tensor_value_info(*pair, None) for pair in outputs.items()]
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "test", ends, results, tensors)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def written(folder, *args, **kwargs):
    onnx.save(model_of(*args, **kwargs), path := folder / "model.onnx")
    return path


def through_a_grid(source="x", result="y", *grid, **attributes):
    return [
        node("QuantizeLinear", [source, *grid], [f"{source}_codes"], "quantize", **attributes),
        node("DequantizeLinear", [f"{source}_codes", *grid], [result], "dequantize"),
    ]


def int4_product(source, result, rows, columns, level=0, name="w"):
    """Give the node and its constants. The groups have 32 weights."""
    generator = np.random.default_rng([rows, columns, *name.encode()])
    codes = generator.integers(0, 256, (columns, rows // 32, 16), dtype=np.uint8)
    scales = generator.uniform(0.01, 0.03, (columns, rows // 32)).astype("float32")
    sizes = {"K": rows, "N": columns, "bits": 4, "block_size": 32, "accuracy_level": level}
    product = fused("MatMulNBits", [source, name, f"{name}_scales"], [result], **sizes)
    product.name = name
    return product, {name: codes, f"{name}_scales": scales}
