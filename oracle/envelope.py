"""Computes the envelope: the interval of allowed values for each element of a traced tensor."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from quantfuzz.oracle.evidence import step_sizes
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
# A rule holds dozens of float64 copies of its tensors, so larger batches are taken in parts.
_ELEMENTS_AT_ONCE = 1 << 21


class WrongShape(Exception):
    """PyTorch's kernel gave another shape than the op's float definition."""

    def __init__(self, step: Step, defined: tuple[int, ...]) -> None:
        got = step.results[0].shape
        super().__init__(f"{step} gives the shape {got}, but its float definition {defined}")
        self.defined = defined


@dataclass(frozen=True)
class Fault:
    """A tensor in which PyTorch left its own envelope."""

    wrong: Tensor  # which elements, on each input
    largest_error: float  # in the tensor's own units


# Is given each tensor with its interval. A value that it returns takes that interval's place.
Pin = Callable[[Ref, Interval], Tensor | None]


class Envelope:
    """One walk, which goes only as far as it is asked, and keeps only what later steps read."""

    def __init__(
        self, trace: Trace, tolerance: Tolerance, pin: Pin, faults: Mapping[int, Fault] = {}
    ) -> None:
        self.unruled: dict[int, str] = {}  # tensors about which nothing is known, and their ops
        self._trace, self._tolerance, self._pin, self._faults = trace, tolerance, pin, faults
        self._intervals: dict[int, Interval] = {}
        self._walk = self._each_tensor()
        self._latest = -1, Interval.of(0)

    def of(self, ref: Ref) -> Interval:
        """The tensor's interval. Ask in the order of the trace. Raises WrongShape."""
        while self._latest[0] < ref.index:
            self._latest = next(self._walk)
        assert self._latest[0] == ref.index
        return self._latest[1]

    def _each_tensor(self) -> Iterator[tuple[int, Interval]]:
        last_use = {ref.index: step for step in self._trace.steps for ref in step.operands}
        for step in self._trace.steps:
            for ref, interval in zip(step.results, self._results(step), strict=True):
                value = self._pin(ref, interval)
                if ref.index in self._faults:
                    interval = self._excused(step, ref, interval, is_hidden=value is None)
                yield ref.index, interval
                if ref.index in last_use:
                    self._intervals[ref.index] = _collapsed(interval, value)
            for ref in step.operands:
                if last_use[ref.index] is step:
                    self._intervals.pop(ref.index, None)

    def _excused(self, step: Step, ref: Ref, right: Interval, is_hidden: bool) -> Interval:
        """What a converter that shares PyTorch's faulty kernel may give, beside the right value.

        On PyTorch's operands that is PyTorch's value. On others it is not known, so the kernel is
        taken to err in the same places, by no more than its largest error and one step.
        """
        fault, theirs = self._faults[ref.index], self._trace.values[ref.index]
        lo, hi = right.lo, right.hi
        if is_hidden:
            noise = (hi - lo) * theirs.is_floating_point()
            lo = lo.where(~fault.wrong, lo.fmin(theirs - noise))
            hi = hi.where(~fault.wrong, hi.fmax(theirs + noise))
        # A wrong element can be right by chance on one input, so all inputs count.
        places = fault.wrong.any(0)
        places = places & self._has_other_operands(step).view(-1, *[1] * places.dim())
        reach = torch.where(places, fault.largest_error + step_sizes(theirs), 0)
        return replace(right, lo=lo - reach, hi=hi + reach)

    def _has_other_operands(self, step: Step) -> Tensor:
        """Than PyTorch's, on each input. A sixteenth of a step is far more than float32 error."""
        other = torch.zeros(len(self._trace.samples), dtype=torch.bool)
        for ref in (ref for ref in step.operands if not ref.constant):
            ours, theirs = self._intervals[ref.index], self._trace.values[ref.index]
            for end in (ours.lo, ours.hi):
                is_near = (end == theirs) | (
                    (end - theirs.double()).abs() < step_sizes(theirs) / 16
                )
                other |= ~is_near.reshape(len(other), -1).all(1)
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
            size = max(math.prod(x.shape) for x in (result, *refs) if x is result or not x.constant)
            batch = max(_ELEMENTS_AT_ONCE // (size or 1), 1)
            interval = (
                per_sample(operands) if pointwise else _over_samples(per_sample, operands, batch)
            )
        except NoRule:
            return None
        shape = self._trace.values[result.index].shape
        if interval.shape != shape and not result.constant:
            interval = replace(interval, lo=interval.lo.expand(shape), hi=interval.hi.expand(shape))
        return replace(_within_dtype(interval, result.dtype), constant=result.constant)


def _over_samples(
    function: Callable[[Sequence[Interval]], Interval], operands: Sequence[Interval], batch: int
) -> Interval:
    """Apply a rule, which is written for one sample, to `batch` of them at a time."""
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
        return results[-1].lo, results[-1].hi

    ends = [end for x in operands if not x.constant for end in (x.lo, x.hi)]
    lo, hi = torch.vmap(on_ends, chunk_size=batch if batch < len(ends[0]) else None)(*ends)
    return replace(results[0], lo=lo, hi=hi)


def _within_dtype(x: Interval, dtype: torch.dtype) -> Interval:
    if not dtype.is_floating_point:
        low, high = (
            (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
        )
        x = replace(x, lo=x.lo.ceil(), hi=x.hi.floor())
        return x.unless(~((x.lo >= low) & (x.hi <= high)))  # it may have wrapped around
    if bool((x.magnitude <= HUGE).all()):
        return x
    # A finite end past the largest float32 may have overflowed, or just not.
    lo = torch.where(
        x.lo < -HUGE, -torch.inf, torch.where(x.lo.isinf(), x.lo, x.lo.clamp(max=HUGE))
    )
    hi = torch.where(x.hi > HUGE, torch.inf, torch.where(x.hi.isinf(), x.hi, x.hi.clamp(min=-HUGE)))
    # Where both infinities are possible, so is the NaN of their sum.
    unknown = lo.isnan() | hi.isnan() | ((lo == -torch.inf) & (hi == torch.inf))
    return replace(x, lo=lo, hi=hi).unless(unknown)


def _collapsed(interval: Interval, value: Tensor | None) -> Interval:
    if value is None:
        return interval
    value = value.double()
    return replace(interval, lo=value, hi=value)
