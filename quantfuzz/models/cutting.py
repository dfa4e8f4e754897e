"""Makes a case out of one layer of a user's model, with the operands that the layer saw."""

import math
from dataclasses import replace

import torch
from pydantic import ValidationError
from torch import Tensor

from quantfuzz.generators.arrays import MAX_ELEMENTS, Array
from quantfuzz.generators.case import Case
from quantfuzz.generators.graph import Graph, Input, Node, Quantization, WeightQuantization
from quantfuzz.generators.ops import OPS
from quantfuzz.models.cut_ops import Inexpressible, TracedCall, calls_of
from quantfuzz.oracle import precision
from quantfuzz.oracle.grid import Grid
from quantfuzz.oracle.judge import Comparison
from quantfuzz.oracle.rules.quantization import (
    DECOMPOSED_DEQUANTIZE,
    DECOMPOSED_QUANTIZE,
    NATIVE_DEQUANTIZE,
)
from quantfuzz.oracle.trace import INPUT, VIEW, Ref, Step

_MOST_STEPS = 24  # more is a model, and would not be reduced in time
_FLOAT_KERNELS = ("aten::convolution", "aten::_convolution", "aten::addmm", "aten::mm")
_DTYPES = {torch.uint8: "uint8", torch.quint8: "uint8", torch.int8: "int8", torch.qint8: "int8"}


def cut(comparison: Comparison, place: int) -> Case | str:
    """The steps behind one output as a case, or why they cannot be one."""
    try:
        return _Cutter(comparison, place).case()
    except Inexpressible as reason:
        return str(reason)
    except ValidationError as error:
        return f"cases do not allow its arguments ({error.errors()[0]['msg']})"


class _Cutter:
    def __init__(self, comparison: Comparison, place: int) -> None:
        reference, self._value = comparison.reference, comparison.value
        if place not in reference.segments:
            raise Inexpressible("its steps depend on the data")
        self._trace = reference.trace
        self._flow = reference.dataflow
        segment = reference.segments[place]
        steps = {id(step): step for step in (self._flow.producers[x.index] for x in segment.made)}
        inputs = [step.results[0] for step in steps.values() if step.op == INPUT]
        self._sources = sorted([*segment.sources, *inputs], key=lambda ref: ref.index)
        self._steps = [x for x in steps.values() if x.op != INPUT and not x.results[0].constant]
        self._target = segment.made[-1]
        self._names: dict[int, str] = {}  # by Ref.index
        self._inputs: list[Input] = []
        self._nodes: list[Node] = []

    def case(self) -> Case:
        count = len(self._trace.samples)
        if not 0 < len(self._steps) <= _MOST_STEPS:
            raise Inexpressible(f"it has {len(self._steps)} ops")
        refs = [*self._sources, *(step.results[0] for step in self._steps)]
        if any(not 0 < count * math.prod(ref.shape) <= MAX_ELEMENTS for ref in refs):
            raise Inexpressible("its tensors are too large, or empty")
        if any(precision.of(ref.dtype) != precision.FLOAT32 for ref in refs):
            raise Inexpressible("layers are cut out only in float32")
        for ref in self._sources:
            grid, name = self._flow.grid(ref), self._new_name(ref)
            values = Array(_real(self._value(ref), grid, len(ref.shape)).numpy())
            self._inputs.append(Input(name=name, samples=values, quantization=self._grid(ref)))
        for step in self._steps:
            self._add(step)
        if not self._nodes:
            raise Inexpressible("it only copies a tensor")
        outputs = (self._names[self._target.index],)
        graph = Graph(inputs=tuple(self._inputs), nodes=tuple(self._nodes), outputs=outputs)
        # A reference model has native tensors around float kernels, as no native case does.
        in_float = any(step.op in _FLOAT_KERNELS for step in self._steps)
        flow = "native" if any(ref.grid for ref in refs) and not in_float else "decomposed"
        if any(step.op.endswith("_dynamic") for step in self._steps):
            flow = "dynamic"
        return Case.model_validate({"flow": flow, "engine": self._trace.engine, "graph": graph})

    def _new_name(self, ref: Ref) -> str:
        self._names[ref.index] = f"t{len(self._inputs) + len(self._nodes)}"
        return self._names[ref.index]

    def _grid(self, ref: Ref) -> Quantization | None:
        if (grid := self._flow.grid(ref)) is None:
            return None
        if grid.axis is not None or ref.dtype not in _DTYPES:
            raise Inexpressible("cases quantize activations only per tensor, to 8 bits")
        limits = torch.iinfo(ref.dtype)
        return Quantization.model_validate(
            {
                "scale": float(grid.scales[0]),
                "zero_point": int(grid.zero_points[0]),
                "dtype": _DTYPES[ref.dtype],
                "quant_min": None if grid.low == limits.min else grid.low,
                "quant_max": None if grid.high == limits.max else grid.high,
            }
        )

    def _add(self, step: Step) -> None:
        result, source = step.results[0], next(x for x in step.operands if not x.constant)
        if any(ref.index not in self._names for ref in step.operands if not ref.constant):
            raise Inexpressible(f"{step.name} reads a further result of an op")
        name, grid = self._names[source.index], self._grid(result)
        last = self._nodes[-1] if self._nodes and self._nodes[-1].outputs == (name,) else None
        readers = sum(source.index in (x.index for x in s.operands) for s in self._steps)
        is_open = last is not None and not last.quantization and readers == 1
        if step.op in (NATIVE_DEQUANTIZE, *DECOMPOSED_DEQUANTIZE):
            self._names[result.index] = name
        elif step.op in ("aten::quantize_per_tensor", *DECOMPOSED_QUANTIZE):
            if grid is None:
                raise Inexpressible("layers are cut out only with stored scales")
            if last and is_open:
                self._nodes[-1] = last.replace(quantization=(grid,))
                self._names[result.index] = name
            else:
                has_grid = self._flow.reading(source).grid is not None
                self._append(TracedCall("requantize" if has_grid else "quantize", [source]), result)
        elif not (calls := calls_of(step)):
            self._names[result.index] = name
        elif calls[0].op == "relu" and last and is_open and OPS[last.op].fuses_relu:
            self._nodes[-1] = last.replace(relu=True)
            self._names[result.index] = name
        else:
            self._append(calls[0], result)
            for call in calls[1:]:
                self._append(replace(call, operands=[result]), result)

    def _append(self, call: TracedCall, result: Ref) -> None:
        spec, grid = OPS[call.op], self._grid(result)
        given = {key: value for key, value in call.parameters.items() if value is not None}
        arrays = {key: self._constant(value)[0] for key, value in given.items()}
        weight_grid = None
        if spec.quantizes_weight:
            arrays["weight"], weight_grid = self._weight(given["weight"], call)
        inputs = tuple(self._names[ref.index] for ref in call.operands)
        node = Node(
            op=call.op,
            inputs=inputs,
            outputs=(self._new_name(result),),
            args=spec.checked_args(call.args),
            parameters={key: Array(value.numpy()) for key, value in arrays.items()},
            weight_quantization=weight_grid,
            quantization=(grid,) if grid else (),
            relu=call.relu,
            spelling="module" if call.is_dynamic else "function",
        )
        self._nodes.append(node)

    def _constant(self, value: Ref | Tensor) -> tuple[Tensor, Grid | None]:
        """In real numbers, with the grid that they lie on."""
        if isinstance(value, Tensor):
            return value.detach().dequantize(), Grid.of(value)
        if not value.constant:
            raise Inexpressible("cases have only constant weights")
        return self._trace.values[value.index], self._flow.reading(value).grid

    def _weight(self, value: Ref | Tensor, call: TracedCall) -> tuple[Tensor, WeightQuantization]:
        swapped = call.transposed
        if isinstance(value, Ref) and swapped:
            step = self._flow.producers[value.index]
            if step.op == VIEW and step.operands[0].shape == value.shape[::-1]:
                value, swapped = step.operands[0], False
        weight, grid = self._constant(value)
        if grid is None or swapped or grid.low < -128 or grid.high > 127:
            raise Inexpressible(f"cases have {call.op} only with int8 weights")
        if weight.numel() > MAX_ELEMENTS:
            raise Inexpressible("its weight is too large")
        axes = OPS[call.op].axes
        weight = weight.reshape(*weight.shape[:2], *weight.shape[weight.dim() - axes :])
        zero_points = tuple(map(int, grid.zero_points))
        return weight, WeightQuantization(
            scales=grid.scales, zero_points=zero_points, axis=grid.axis
        )


def _real(values: Tensor, grid: Grid | None, rank: int) -> Tensor:
    if grid is None:
        return values.float()
    scale, zero_point = grid.parameters(rank)
    return ((values - zero_point) * scale).float()
