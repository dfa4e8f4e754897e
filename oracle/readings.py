"""Maps each output of a model back to the traced tensor that it copies or dequantizes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from quantfuzz.oracle.grid import Grid
from quantfuzz.oracle.interval import Interval
from quantfuzz.oracle.rules.quantization import (
    DECOMPOSED_DEQUANTIZE,
    DECOMPOSED_QUANTIZE,
    NATIVE_DEQUANTIZE,
    decomposed_grid,
)
from quantfuzz.oracle.trace import VIEW, Ref, Step, Trace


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
        on_grid = (steps - steps.round()).abs() <= self.grid.code_error
        return torch.where(on_grid, steps.round(), steps), ~on_grid

    def as_output(self, allowed: Interval) -> Interval:
        """The bounds in the units of the output."""
        if not (self.grid and self.dequantized):
            return allowed
        scale, zero_point = self.grid.parameters(len(self.ref.shape))
        return allowed.widen(self.grid.code_error).map(lambda code: (code - zero_point) * scale)


class Dataflow:
    """Which step made each tensor of a trace."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self.producers = {ref.index: step for step in trace.steps for ref in step.results}

    def reading(self, ref: Ref) -> Reading:
        step = self.producers[ref.index]
        if step.op == "aten::clone":  # so that later steps start from the converter's value
            return self.reading(step.operands[0])
        if step.op == "aten::int_repr":
            return Reading(step.operands[0], step.operands[0].grid)
        if step.op == NATIVE_DEQUANTIZE:
            grid = step.operands[0].grid
        else:
            grid = self._decomposed_grid(step) if step.op in DECOMPOSED_DEQUANTIZE else None
        if grid and grid.fits_float32:
            return Reading(step.operands[0], grid, dequantized=True)
        return Reading(ref, self.grid(ref))

    def grid(self, ref: Ref) -> Grid | None:
        step = self.producers[ref.index]
        if step.op in DECOMPOSED_QUANTIZE:
            return self._decomposed_grid(step)
        if ref.grid is None and step.op in (VIEW, "aten::int_repr"):
            grid = self.grid(step.operands[0])
            return grid if grid and grid.axis is None else None
        return ref.grid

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
