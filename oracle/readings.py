"""Maps each output of a model back to the traced tensor that it copies or dequantizes."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from quantfuzz.oracle import precision
from quantfuzz.oracle.grid import Grid
from quantfuzz.oracle.interval import Interval
from quantfuzz.oracle.rules.quantization import (
    DECOMPOSED_DEQUANTIZE,
    DECOMPOSED_QUANTIZE,
    NATIVE_DEQUANTIZE,
    decomposed_grid,
)
from quantfuzz.oracle.trace import VIEW, Ref, Step, Trace

_SCALINGS = ("aten::mul", "torchao::dequantize_affine_float8_non_decomposed")
_LEAST_DISTINCT = 3  # values; zero lies on every grid, and a clamp's bound may lie on one


@dataclass(frozen=True)
class Reading:
    """How one tensor is seen. A dequantized output shows the codes behind it."""

    ref: Ref
    grid: Grid | None  # of the codes that `ref` holds, if it does
    dequantized: bool = False

    def values(self, output: Tensor) -> tuple[Tensor, Tensor]:
        """The values of `ref`, and which elements are off the grid and so show no code."""
        output = output.double()
        if not (self.grid and self.dequantized):
            return output, torch.zeros_like(output, dtype=torch.bool)
        scale, zero_point = self.grid.parameters(len(self.ref.shape))
        steps = output / scale + zero_point
        codes = self.grid.nearest(steps)
        on_grid = (steps - codes).abs() <= self.grid.error_at(codes)
        if self.grid.float8:  # it has codes for NaN, and may have for infinity
            on_grid |= steps.isnan() | (steps == codes)
        return torch.where(on_grid, codes, steps), ~on_grid

    def as_output(self, allowed: Interval) -> Interval:
        """The bounds in the units of the output."""
        if not (self.grid and self.dequantized):
            return allowed
        scale, zero_point = self.grid.parameters(len(self.ref.shape))
        return allowed.widen(self.grid.error_at(allowed.magnitude)).map(
            lambda code: (code - zero_point) * scale
        )


def _lies_on(grid: Grid, ref: Ref, reals: Tensor) -> bool:
    codes, between = Reading(ref, grid, dequantized=True).values(reals)
    return not (between | (codes < grid.low) | (codes > grid.high)).any()


def _widens(step: Step) -> bool:
    """Whether it casts a narrower float to float32, which changes no value."""
    is_cast = step.op == "aten::_to_copy" and step.results[0].dtype == torch.float32
    return is_cast and precision.of(step.operands[0].dtype) != precision.FLOAT32


class Dataflow:
    """Which step made each tensor of a trace."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self.producers = {ref.index: step for step in trace.steps for ref in step.results}

    def reading(self, ref: Ref) -> Reading:
        step = self.producers[ref.index]
        # So that later steps start from the converter's value.
        if step.op == "aten::clone" or _widens(step):
            return self.reading(step.operands[0])
        if float8 := self._scaled_float8(step):
            return float8
        if step.op == "aten::int_repr":
            return Reading(step.operands[0], step.operands[0].grid)
        if step.op == NATIVE_DEQUANTIZE:
            grid = step.operands[0].grid
        else:
            grid = self._decomposed_grid(step) if step.op in DECOMPOSED_DEQUANTIZE else None
        if grid and grid.fits_float32 and ref.dtype == torch.float32:
            return Reading(step.operands[0], grid, dequantized=True)
        return Reading(ref, self.grid(ref))

    def grid(self, ref: Ref) -> Grid | None:
        step = self.producers[ref.index]
        if (own := precision.of(ref.dtype)).is_float8:
            return Grid.of_float8(own)
        if step.op in DECOMPOSED_QUANTIZE:
            return self._decomposed_grid(step)
        if ref.grid is None and step.op in (VIEW, "aten::int_repr"):
            grid = self.grid(step.operands[0])
            return grid if grid and grid.axis is None else None
        return ref.grid

    def other_grid(self, reading: Reading, seen: Tensor, right: Tensor) -> Grid | None:
        """Another tensor's grid on which all of the values lie, where the right ones do not."""
        if reading.grid:
            scale, zero_point = reading.grid.parameters(len(reading.ref.shape))
            seen, right = ((codes - zero_point) * scale for codes in (seen, right))
        if len(seen.unique()) < _LEAST_DISTINCT:
            return None
        steps = (x for x in self._trace.steps if x.op == DECOMPOSED_DEQUANTIZE[0])
        for grid in dict.fromkeys(filter(None, map(self._decomposed_grid, steps))):
            if grid.fits_float32 and _lies_on(grid, reading.ref, seen):
                return None if _lies_on(grid, reading.ref, right) else grid
        return None

    def _scaled_float8(self, step: Step) -> Reading | None:
        """If the step multiplies float8 codes by one constant scale, in float32."""
        if step.op not in _SCALINGS or step.results[0].dtype != torch.float32:
            return None
        codes, scale = step.args[:2]
        if isinstance(scale, Ref) and scale.constant and math.prod(scale.shape) == 1:
            scale = self._trace.values[scale.index].item()
        if not (isinstance(codes, Ref) and isinstance(scale, float) and scale > 0):
            return None
        seen = self.reading(codes)
        is_alike = seen.ref.shape == step.results[0].shape and not seen.dequantized
        if not (is_alike and seen.grid and seen.grid.float8):
            return None
        return Reading(seen.ref, Grid.of_float8(seen.grid.float8, scale), dequantized=True)

    def _decomposed_grid(self, step: Step) -> Grid | None:
        if not all(ref.constant for ref in step.operands[1:]):
            return None
        return decomposed_grid(step.args[1:], lambda ref: self._trace.values[ref.index])

    def upstream(self, ref: Ref, stop_at: frozenset[int] = frozenset()) -> list[Ref]:
        """The tensors that `ref` is computed from, in the order in which they were made."""
        found: dict[int, Ref] = {}
        pending = list(self.producers[ref.index].operands)
        while pending:
            operand = pending.pop()
            if operand.index not in found and operand.index not in stop_at and not operand.constant:
                found[operand.index] = operand
                pending += self.producers[operand.index].operands
        return [found[index] for index in sorted(found)]
