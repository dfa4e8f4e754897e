"""An ONNX file as a PyTorch module, whose sites are the outputs of its nodes."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor

from quantfuzz.checking.onnx_export import plain_session
from quantfuzz.models.onnx_file import quantized  # noqa: F401  It fills the table.
from quantfuzz.models.onnx_file.table import OPERATORS, NotCovered, dtype_of, tensor_of
from quantfuzz.models.sites import Probe, Taps
from quantfuzz.oracle.arrays import as_array, as_tensor

_FREE_SIZE = 8  # of an axis that the file leaves open, after the batch
_LIBRARY = torch.library.Library("onnx_node", "FRAGMENT")
_evaluating: list[Callable[[Sequence[Tensor]], list[Tensor]]] = []


class OnnxModel(torch.nn.Module):
    def __init__(self, path: Path, proto: Any, returned: Sequence[str] = ()) -> None:
        super().__init__()
        self.path, self.proto, self._returned = path, proto, returned
        self._weights = {tensor.name: tensor_of(tensor) for tensor in proto.graph.initializer}
        self.onnx_inputs = [item for item in proto.graph.input if item.name not in self._weights]
        self._opset = next(
            (x.version for x in proto.opset_import if x.domain in ("", "ai.onnx")), 1
        )
        self._attributes = [dict(map(_attribute, node.attribute)) for node in proto.graph.node]
        self._site_names = [name for node in proto.graph.node for name in node.output if name]
        nodes = [node for node in proto.graph.node for name in node.output if name]
        self.scopes = [_scope(node) for node in nodes]
        self.lines = [f"the node {node.name or node.output[0]}" for node in nodes]

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        values = self._weights | {x.name: y for x, y in zip(self.onnx_inputs, inputs, strict=True)}
        for node, attributes in zip(self.proto.graph.node, self._attributes, strict=True):
            results = self._run(node, [values[x] if x else None for x in node.input], attributes)
            values.update(zip(node.output, results, strict=False))
        own = (values[item.name] for item in self.proto.graph.output)
        return (*own, *(values[name].clone() for name in self._returned))

    def _run(self, node: Any, operands: list[Any], attributes: dict[str, Any]) -> Sequence[Tensor]:
        if function := OPERATORS.get(node.op_type):
            facts = {"opset": self._opset, "outputs": len(node.output)}
            try:
                result = function(
                    *operands, **attributes, **{x: facts[x] for x in _wants(function)}
                )
                results = [result] if isinstance(result, Tensor) else result
                if len(results) >= len([*filter(None, node.output)]):
                    return results
            except (NotCovered, TypeError):  # the second, for an attribute that it does not know
                pass
        _evaluating.append(lambda tensors: self._evaluate(node, tensors))
        try:
            return _without_a_rule(node.op_type)([x for x in operands if x is not None])  # type: ignore[no-any-return]
        finally:
            _evaluating.pop()

    def _evaluate(self, node: Any, tensors: Sequence[Tensor]) -> list[Tensor]:
        """By onnxruntime, only so that the later nodes have operands."""
        names = filter(None, node.input)
        feed = {x: as_array(y.contiguous()) for x, y in zip(names, tensors, strict=True)}
        helper, outputs = onnx.helper, [onnx.ValueInfoProto(name=x) for x in node.output if x]
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
        ]
        alone = helper.make_model(
            helper.make_graph([node], "node", inputs, outputs),
            ir_version=self.proto.ir_version,
            opset_imports=self.proto.opset_import,
        )
        return [as_tensor(np.array(x)) for x in plain_session(alone).run(None, feed)]

    def name_of(self, site: int) -> str:
        return str(self._site_names[site])

    def returning(self, taps: Taps) -> "OnnxModel":
        other = torch.nn.Module.__new__(OnnxModel)
        vars(other).update(vars(self), _returned=[*map(self.name_of, taps)])
        return other

    def probing(self, probes: Sequence[Probe]) -> tuple[Any, list[Probe]]:
        return self, []

    def example(self) -> tuple[Tensor, ...]:
        """Floats are noise, ids are rows of the table that they look up, and other integers 1."""
        return tuple(map(self._example_for, self.onnx_inputs))

    def _example_for(self, item: Any) -> Tensor:
        kind = item.type.tensor_type
        sizes = enumerate(kind.shape.dim)
        shape = [x.dim_value or (_FREE_SIZE if at else 1) for at, x in sizes]
        dtype = dtype_of(kind.elem_type)
        if dtype.is_floating_point:
            return torch.randn(shape).to(dtype)
        rows = min(self._tables_read_by(item.name), default=None)
        return torch.randint(rows, shape).to(dtype) if rows else torch.ones(shape, dtype=dtype)

    def _tables_read_by(self, name: str) -> Iterator[int]:
        tables = dict(self._weights)
        for node in self.proto.graph.node:
            if node.op_type == "DequantizeLinear" and node.input[0] in tables:
                tables[node.output[0]] = tables[node.input[0]]
            elif (
                node.op_type.startswith("Gather")
                and node.input[1] == name
                and node.input[0] in tables
            ):
                yield len(tables[node.input[0]])
            elif node.op_type in ("Reshape", "Cast", "Identity") and node.input[0] == name:
                yield from self._tables_read_by(node.output[0])


def _attribute(attribute: Any) -> tuple[str, Any]:
    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return attribute.name, tensor_of(value)
    return attribute.name, value.decode() if isinstance(value, bytes) else value


def _scope(node: Any) -> str:
    """PyTorch's exporter names a node `/path/of/module/Op`."""
    *path, own = (node.name or node.output[0]).strip("/").split("/")
    return ".".join(path) or str(own)


@cache
def _wants(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters if inspect.isfunction(function) else ()
    return [name for name in ("opset", "outputs") if name in parameters]


@cache
def _without_a_rule(name: str) -> Any:
    """An op of that name, which a trace then holds as one step."""
    name = "".join(c if c.isascii() and c.isalnum() else "_" for c in f"ONNX_{name}")
    if not hasattr(torch.ops.onnx_node, name):
        _LIBRARY.define(f"{name}(Tensor[] inputs) -> Tensor[]")
        _LIBRARY.impl(name, lambda tensors: _evaluating[-1](tensors), "CompositeExplicitAutograd")
    return getattr(torch.ops.onnx_node, name)
