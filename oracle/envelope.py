"""Walks a trace with an interval for every element."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from quantfuzz.oracle.grid import dequantize, quantize
from quantfuzz.oracle.interval import HUGE, Interval
from quantfuzz.oracle.rules import RULES
from quantfuzz.oracle.rules.quantization import (
    DECOMPOSED_DEQUANTIZE,
    DECOMPOSED_QUANTIZE,
    NATIVE_DEQUANTIZE,
)
from quantfuzz.oracle.rules.table import Context, NoRule
from quantfuzz.oracle.tolerance import Tolerance
from quantfuzz.oracle.trace import CONSTANT, INPUT, Ref, Step, Trace, substitute

# Most steps are these. With one scale, their rules take all samples at once, which beats vmap.
_POINTWISE = {
    *(NATIVE_DEQUANTIZE, "aten::quantize_per_tensor"),
    *(DECOMPOSED_QUANTIZE[0], DECOMPOSED_DEQUANTIZE[0]),
}


class WrongShape(Exception):
    """PyTorch's kernel gave another shape than the op's float definition."""

    def __init__(self, step: Step, defined: tuple[int, ...]) -> None:
        got = step.results[0].shape
        super().__init__(f"{step} gives the shape {got}, but its float definition {defined}")
        self.defined = defined


class Envelope:
    """The intervals of the tensors in `pins`, each of which then collapses to its pinned value.

    `excused` marks elements where PyTorch left its own envelope. Its value is allowed there too.
    What its faulty kernel would give on other operands is not known, so that allows anything.
    """

    def __init__(
        self,
        trace: Trace,
        tolerance: Tolerance,
        pins: Mapping[int, Tensor],
        excused: Mapping[int, Tensor] | None = None,
    ) -> None:
        self.allowed: dict[int, Interval] = {}
        self.unruled: dict[int, str] = {}  # tensors about which nothing is known, and their ops
        self._trace, self._tolerance = trace, tolerance
        self._intervals: dict[int, Interval] = {}
        last_use = {ref.index: step for step in trace.steps for ref in step.operands}
        for step in trace.steps:
            for ref, interval in zip(step.results, self._results(step), strict=True):
                if excused and ref.index in excused:
                    # A wrong element can be right by chance on one input, so all inputs count.
                    places = excused[ref.index].any(0)
                    changed = self._may_have_other_operands(step).view(-1, *[1] * places.dim())
                    interval = interval.unless(places & changed)
                if ref.index in pins:
                    self.allowed[ref.index] = interval
                    interval = _collapsed(interval, pins[ref.index])
                elif excused and ref.index in excused:
                    interval = _including(interval, trace.values[ref.index], excused[ref.index])
                if ref.index in last_use:
                    self._intervals[ref.index] = interval
            for ref in step.operands:
                if last_use[ref.index] is step:
                    self._intervals.pop(ref.index, None)

    def _may_have_other_operands(self, step: Step) -> Tensor:
        """Than PyTorch's, on each input."""
        other = torch.zeros(len(self._trace.samples), dtype=torch.bool)
        for ref in (ref for ref in step.operands if not ref.constant):
            ours, theirs = self._intervals[ref.index], self._trace.values[ref.index]
            other |= ((ours.lo != theirs) | (ours.hi != theirs)).reshape(len(other), -1).any(1)
        return other

    def _results(self, step: Step) -> list[Interval]:
        # Only an op's first result has a rule. The others are indices and statistics.
        first = None if step.op in (INPUT, CONSTANT) else self._apply(step)
        return [first or self._given(step, step.results[0])] + [
            self._given(step, ref) for ref in step.results[1:]
        ]

    def _given(self, step: Step, ref: Ref) -> Interval:
        value = self._trace.values[ref.index]
        if step.op == INPUT or ref.constant:
            return replace(Interval.of(value.double()), constant=ref.constant)
        if "empty" not in step.op:
            self.unruled[ref.index] = step.name
        return Interval.anything(tuple(value.shape))

    def _apply(self, step: Step) -> Interval | None:
        rule, result = RULES.get(step.op), step.results[0]
        if rule is None or result.dtype in (torch.float16, torch.bfloat16):
            return None
        refs = step.operands
        context = Context(self._tolerance, self._trace.engine, result)
        pointwise = step.op in _POINTWISE and not (refs[0].grid and refs[0].grid.axis is not None)

        def per_sample(operands: Sequence[Interval]) -> Interval:
            remaining = iter(operands)

            def operand(ref: Ref) -> Interval:
                given = next(remaining)
                return dequantize(given, ref.grid) if ref.grid and not rule.on_codes else given

            args, kwargs = substitute(Ref, operand, (step.args, step.kwargs))
            interval = rule(context, args, kwargs)
            if not pointwise and interval.shape != result.shape:
                raise WrongShape(step, interval.shape)
            if result.grid and not rule.on_codes:
                return quantize(
                    replace(interval, constant=result.constant), result.grid, self._tolerance
                )
            return interval

        try:
            operands = [self._intervals[ref.index] for ref in refs]
            interval = per_sample(operands) if pointwise else _over_samples(per_sample, operands)
        except NoRule:
            return None
        shape = self._trace.values[result.index].shape
        if interval.shape != shape and not result.constant:
            interval = replace(interval, lo=interval.lo.expand(shape), hi=interval.hi.expand(shape))
        return replace(_within_dtype(interval, result.dtype), constant=result.constant)


def _over_samples(
    function: Callable[[Sequence[Interval]], Interval], operands: Sequence[Interval]
) -> Interval:
    """Apply a rule, which is written for one sample, to all of them at once."""
    if all(operand.constant for operand in operands):
        return function(operands)
    results: list[Interval] = []

    def on_ends(*ends: Any) -> tuple[Tensor, Tensor]:
        remaining = iter(ends)
        one_sample = [
            x if x.constant else replace(x, lo=next(remaining), hi=next(remaining))
            for x in operands
        ]
        results.append(function(one_sample))
        return results[0].lo, results[0].hi

    lo, hi = torch.vmap(on_ends)(*(e for x in operands if not x.constant for e in (x.lo, x.hi)))
    return replace(results[0], lo=lo, hi=hi)


def _within_dtype(x: Interval, dtype: torch.dtype) -> Interval:
    if not dtype.is_floating_point:
        low, high = (
            (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
        )
        x = replace(x, lo=x.lo.ceil(), hi=x.hi.floor())
        return x.unless(~((x.lo >= low) & (x.hi <= high)))  # it may have wrapped around
    if bool(x.magnitude.max() <= HUGE):
        return x
    # A finite end past the largest float32 may have overflowed, or just not.
    lo = torch.where(
        x.lo < -HUGE, -torch.inf, torch.where(x.lo.isinf(), x.lo, x.lo.clamp(max=HUGE))
    )
    hi = torch.where(x.hi > HUGE, torch.inf, torch.where(x.hi.isinf(), x.hi, x.hi.clamp(min=-HUGE)))
    # Where both infinities are possible, so is the NaN of their sum.
    unknown = lo.isnan() | hi.isnan() | ((lo == -torch.inf) & (hi == torch.inf))
    return replace(x, lo=lo, hi=hi).unless(unknown)


def _collapsed(interval: Interval, value: Tensor) -> Interval:
    value = value.double()
    return replace(interval, lo=value, hi=value)


def _including(interval: Interval, value: Tensor, where: Tensor) -> Interval:
    hull = Interval.hull(interval.lo, interval.hi, torch.where(where, value.double(), interval.lo))
    return replace(interval, lo=hull.lo, hi=hull.hi)
