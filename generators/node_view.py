"""What a converter's `accepts` predicate is shown of a node. docs/converters.md describes it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from quantfuzz.generators import evaluate, recipes
from quantfuzz.generators.arrays import Shape
from quantfuzz.generators.case import Case
from quantfuzz.generators.flows import FLOWS, Flow
from quantfuzz.generators.graph import CODE_RANGES, Node, Observers, Quantization
from quantfuzz.generators.ops import OPS

Role = Literal["input", "weight", "output"]


@dataclass(frozen=True)
class Scheme:
    """How one tensor is quantized."""

    role: Role
    dtype: str
    quant_min: int
    quant_max: int
    symmetric: bool  # zero is the middle code
    granularity: Literal["tensor", "axis"] = "tensor"
    dynamic: bool = False  # its scale is computed from the tensor, on each run


@dataclass(frozen=True)
class NodeView:
    op: str
    args: Mapping[str, Any]  # with their defaults
    shapes: tuple[Shape, ...]  # of the operands, and then of the weight if there is one
    schemes: tuple[Scheme, ...]  # of those operands, weights and results that are quantized
    layout: Literal["contiguous", "channels_last"]


Accepts = Callable[[NodeView], object]


class Operand(NamedTuple):
    shape: Shape
    quantization: Quantization | None
    channels_last: bool


def keeps_layout(operands: Sequence[Operand], result: Shape) -> bool:
    """Whether the result may be channels-last, as most kernels keep their operand's layout."""
    return len(result) in (4, 5) and any(operand.channels_last for operand in operands)


@dataclass(frozen=True)
class Viewer:
    """All that decides a case's schemes, apart from its nodes."""

    flow: Flow
    engine: str
    observers: Observers
    own_quantizer: bool  # the converter's, whose choices are not known beforehand

    def views(self, node: Node, operands: Sequence[Operand]) -> Iterator[NodeView]:
        """A fused ReLU is a node of its own."""
        shapes = [operand.shape for operand in operands]
        weight = [node.parameters["weight"].shape] if node.weight_quantization else []
        schemes, args = self._schemes(node, operands), MappingProxyType(OPS[node.op].args(node))
        layout: Any = "channels_last" if any(x.channels_last for x in operands) else "contiguous"
        yield NodeView(node.op, args, (*shapes, *weight), schemes, layout)
        if node.relu:
            outputs = tuple(scheme for scheme in schemes if scheme.role == "output")
            yield NodeView("relu", MappingProxyType({}), tuple(shapes[:1]), outputs, layout)

    def _schemes(self, node: Node, operands: Sequence[Operand]) -> tuple[Scheme, ...]:
        if self.flow.calibrates:
            return self._observed(node, len(operands))
        schemes = [_stored("input", x.quantization) for x in operands if x.quantization]
        if grid := node.weight_quantization:
            granularity: Any = "tensor" if grid.axis is None else "axis"
            symmetric = not any(grid.zero_points)
            schemes.append(Scheme("weight", "int8", *CODE_RANGES["int8"], symmetric, granularity))
        return (*schemes, *(_stored("output", grid) for grid in node.quantization[:1]))

    def _observed(self, node: Node, operands: int) -> tuple[Scheme, ...]:
        flow, observers = self.flow, self.observers
        if not node.quantization or (flow.exports and self.own_quantizer):
            return ()
        granularity: Any = "axis" if observers.per_channel else "tensor"
        limits = recipes.weight_range(observers, flow.exports)
        weight = (Scheme("weight", "int8", *limits, True, granularity),)
        if flow.scales_at_run_time:
            dynamic = Scheme("input", "uint8", *CODE_RANGES["uint8"], False, dynamic=True)
            return (dynamic, *weight) if node.op == "linear" else ()
        dtype = "int8" if self.engine in flow.signed_on else "uint8"
        symmetric = observers.symmetric or flow.always_symmetric
        grid = (dtype, *recipes.activation_range(observers, dtype), symmetric)
        inputs, weights = [Scheme("input", *grid)] * operands, bool(node.weight_quantization)
        return (*inputs, *weight * weights, Scheme("output", *grid))


def _stored(role: Role, grid: Quantization) -> Scheme:
    low, high = grid.code_range
    return Scheme(role, grid.dtype, low, high, grid.zero_point == (low + high + 1) // 2)


def views_of(case: Case, own_quantizer: bool) -> Iterator[NodeView]:
    graph, shapes = case.graph, evaluate.shapes(case.graph)
    viewer = Viewer(FLOWS[case.flow], case.engine, case.observers, own_quantizer)
    last = {item.name: item.channels_last for item in graph.inputs}
    for node in graph.nodes:
        operands = [Operand(shapes[x], graph.quantization(x), last[x]) for x in node.inputs]
        last |= {name: keeps_layout(operands, shapes[name]) for name in node.outputs}
        yield from viewer.views(node, operands)
