"""Checks PyTorch against its own envelope, and then a converter's outputs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from quantfuzz.oracle.envelope import Envelope, WrongShape
from quantfuzz.oracle.evidence import MIN_LIVE_SHARE, Evidence, step_sizes, weigh
from quantfuzz.oracle.interval import Interval
from quantfuzz.oracle.readings import Dataflow, Reading
from quantfuzz.oracle.recorder import Recording, codes, merge
from quantfuzz.oracle.rules.quantization import DECOMPOSED_QUANTIZE
from quantfuzz.oracle.tolerance import DEFAULT, STRICT, Tolerance
from quantfuzz.oracle.trace import CONSTANT, INPUT, Ref, Step, Trace
from quantfuzz.oracle.violation import Violation, wrong_form, wrong_values

Outputs = Sequence[Sequence[NDArray[Any]]]  # by input, then by output


def allowances_in(steps: Sequence[Step]) -> dict[str, Tolerance]:
    """From the narrowest. A difference from PyTorch is put down to the first that allows it."""
    has_even_ties = any(step.op in DECOMPOSED_QUANTIZE for step in steps)
    tie = {"tie": replace(STRICT, any_tie=True)} if has_even_ties else {}
    return {"float32 error": STRICT, **tie, "bias on the int32 grid": DEFAULT}


@dataclass(frozen=True)
class Judgement:
    mismatch: Violation | None = None
    evidence: Evidence = field(default_factory=Evidence)
    doubts: tuple[str, ...] = ()  # why finding no mismatch proves nothing
    allowances: Mapping[str, int] = field(default_factory=dict)  # elements that used each
    drift: float = 0.0  # the most that a final output differs from PyTorch's, in steps


class Oracle:
    """Knows what a model allows on some inputs, from a recording of each."""

    def __init__(self, recordings: Sequence[Recording]) -> None:
        self.expected = [[codes(t).numpy() for t in recording.results] for recording in recordings]
        traces = merge(recordings)
        self.is_native, self.is_quantized = recordings[0].is_native, recordings[0].is_quantized
        self._groups: list[_Group] = []
        self.reference_bug: Violation | None = None
        try:
            self._groups = [_Group(trace) for trace in traces]
        except WrongShape as error:
            anything = np.full(error.defined, np.nan)
            self.reference_bug = Violation("shape", str(error), bounds=(anything, anything))
        for group in self._groups:
            self.reference_bug = self.reference_bug or self._shown_by_an_output(group)

    def _shown_by_an_output(self, group: "_Group") -> Violation | None:
        """PyTorch's bug, with the output that it spoils if the wrong tensor is not returned."""
        bug = group.reference_bug
        if bug is None or bug.output is not None:
            return bug
        if shown := _Check(group, self.expected, DEFAULT, excused={}).mismatch:
            return replace(bug, output=shown.output, sample=shown.sample, bounds=shown.bounds)
        return bug

    def judge(self, outputs: Outputs, tolerance: Tolerance) -> Judgement:
        if not self._groups:
            return Judgement(doubts=("PyTorch's own result has the wrong shape",))
        if malformed := next(self._malformed(outputs), None):
            return Judgement(malformed)
        checks = [_Check(group, outputs, tolerance, group.excused) for group in self._groups]
        evidence: dict[int, Evidence] = {}
        for check in checks:
            for position, weight in check.evidence.items():
                evidence[position] = evidence.get(position, Evidence()) + weight
        total = sum(evidence.values(), Evidence())
        if mismatch := next((check.mismatch for check in checks if check.mismatch), None):
            return Judgement(mismatch, total)
        doubts = [doubt for check in checks for doubt in check.blind_spots()]
        doubts += [
            f"under {MIN_LIVE_SHARE:.0%} of the elements of output {position} are live"
            for position in self._groups[0].final_outputs
            if not evidence[position].proves_something
        ]
        return Judgement(
            evidence=total,
            doubts=tuple(dict.fromkeys(doubts)) if evidence or doubts else ("nothing is returned",),
            allowances=dict(sum((check.allowances() for check in checks), Counter())),
            drift=max(check.drift() for check in checks),
        )

    def _malformed(self, outputs: Outputs) -> Iterator[Violation]:
        for sample, (got, expected) in enumerate(zip(outputs, self.expected, strict=True)):
            if len(got) != len(expected):
                text = f"got {len(got)} outputs, PyTorch gives {len(expected)}"
                yield Violation("count", text, sample=sample)
            for position, (ours, theirs) in enumerate(zip(got, expected, strict=False)):
                yield from wrong_form(ours, theirs, position, sample)


class _Group:
    """The inputs of one shape, with PyTorch checked on every tensor of their trace."""

    def __init__(self, trace: Trace) -> None:
        self.trace, self.dataflow = trace, Dataflow(trace)
        readings = {at: self.dataflow.reading(ref) for at, ref in enumerate(trace.outputs) if ref}
        # In the order of computing, so that the first failure is the cause of the rest.
        self.readings = dict(sorted(readings.items(), key=lambda item: item[1].ref.index))
        self.returned = frozenset(reading.ref.index for reading in readings.values())
        self.behind = {
            ref.index for r in readings.values() for ref in self.dataflow.upstream(r.ref)
        }
        self.final_outputs = [
            at
            for at, r in readings.items()
            if r.ref.index not in self.behind and not r.ref.constant
        ]
        self.excused: dict[int, Tensor] = {}
        self.reference_bug: Violation | None = None
        self._check_reference()

    def reference(self, ref: Ref) -> Tensor:
        value = self.trace.values[ref.index]
        return value.expand(len(self.trace.samples), *ref.shape) if ref.constant else value

    def _check_reference(self) -> None:
        trace = self.trace
        refs = [ref for step in trace.steps for ref in step.results if not ref.constant]
        envelope = Envelope(trace, DEFAULT, {ref.index: trace.values[ref.index] for ref in refs})
        for ref in refs:
            allowed, value = envelope.allowed[ref.index], trace.values[ref.index].double()
            wrong = ~allowed.contains(value)
            if bool(wrong.any()):
                self.excused[ref.index] = wrong
                shown = [(at, r) for at, r in self.readings.items() if r.ref.index == ref.index]
                output, reading = (
                    shown[0] if shown else (None, Reading(ref, self.dataflow.grid(ref)))
                )
                steps = [str(self.dataflow.producers[ref.index])]
                self.reference_bug = self.reference_bug or wrong_values(
                    reading, wrong, value, allowed, None, trace.samples, output, steps
                )

    def steps_behind(self, ref: Ref) -> list[str]:
        refs = [*self.dataflow.upstream(ref, stop_at=self.returned), ref]
        steps = (self.dataflow.producers[item.index] for item in refs)
        return [str(step) for step in steps if step.op not in (INPUT, CONSTANT)]


class _Check:
    """A converter's outputs on one group of inputs."""

    def __init__(
        self, group: _Group, outputs: Outputs, tolerance: Tolerance, excused: Mapping[int, Tensor]
    ) -> None:
        self._group, self._tolerance, self._excused = group, tolerance, excused
        self._seen: dict[int, Tensor] = {}
        self._off_grid: dict[int, Tensor] = {}
        self._pins: dict[int, Tensor] = {}
        for at, reading in group.readings.items():
            stacked = np.stack([outputs[sample][at] for sample in group.trace.samples])
            self._seen[at], self._off_grid[at] = reading.values(torch.from_numpy(stacked))
            seen = self._seen[at]
            self._pins.setdefault(reading.ref.index, seen[0] if reading.ref.constant else seen)
        self._envelope = self._walk(tolerance)
        self.evidence = {
            at: weigh(
                reading,
                self._allowed(self._envelope, at),
                group.reference(reading.ref),
                tolerance.steps,
            )
            for at, reading in group.readings.items()
        }
        self.mismatch = next(self._mismatches(), None)

    def _walk(self, tolerance: Tolerance) -> Envelope:
        return Envelope(self._group.trace, tolerance, self._pins, self._excused)

    def _allowed(self, envelope: Envelope, at: int) -> Interval:
        allowed = envelope.allowed[self._group.readings[at].ref.index]
        return allowed.map(lambda end: end.expand(self._seen[at].shape))

    def _outside(self, envelope: Envelope, at: int) -> Tensor:
        group, seen = self._group, self._seen[at]
        ref = group.readings[at].ref
        inside = self._allowed(envelope, at).contains(seen) & ~self._off_grid[at]
        if ref.index in self._excused:
            inside |= self._excused[ref.index] & ~self._differs(at)
        return ~inside

    def _differs(self, at: int) -> Tensor:
        seen, reference = self._seen[at], self._group.reference(self._group.readings[at].ref)
        return (seen != reference) & ~(seen.isnan() & reference.isnan())

    def _mismatches(self) -> Iterator[Violation]:
        group = self._group
        for at, reading in group.readings.items():
            wrong = self._outside(self._envelope, at)
            if bool(wrong.any()):
                allowed, reference = self._allowed(self._envelope, at), group.reference(reading.ref)
                samples, steps = group.trace.samples, group.steps_behind(reading.ref)
                yield wrong_values(
                    reading, wrong, self._seen[at], allowed, reference, samples, at, steps
                )

    def blind_spots(self) -> list[str]:
        group = self._group
        unruled = self._envelope.unruled.items()
        doubts = [f"{op} has no rule" for i, op in unruled if i in group.behind | group.returned]
        if None in group.trace.outputs:
            cause = group.trace.cut_short_by or "a choice of outputs"
            doubts.append(f"the model's steps depend on its data from {cause} on")
        return doubts

    def allowances(self) -> Counter[str]:
        used: Counter[str] = Counter()
        left = {at: self._differs(at) for at in self._seen}
        for name, tolerance in allowances_in(self._group.trace.steps).items():
            if not any(bool(mask.any()) for mask in left.values()):
                break
            envelope = self._envelope if tolerance == self._tolerance else self._walk(tolerance)
            for at, mask in left.items():
                left[at] = mask & self._outside(envelope, at)
                used[name] += int(mask.sum() - left[at].sum())
        used["further steps"] = sum(int(mask.sum()) for mask in left.values())
        return +used

    def drift(self) -> float:
        group, drifts = self._group, [0.0]
        count = len(group.trace.samples)
        # After a NaN any code is allowed, so a difference on such an input says nothing.
        finite = torch.ones(count, dtype=torch.bool)
        for step in group.trace.steps:
            if (ref := step.results[0]).dtype.is_floating_point and not ref.constant:
                finite &= group.reference(ref).reshape(count, -1).isfinite().all(1)
        for at in group.final_outputs if finite.any() else ():
            reference = group.reference(group.readings[at].ref)
            steps = (self._seen[at] - reference.double()).abs() / step_sizes(reference)
            drifts.append(float(steps[finite].nan_to_num(0, 0, 0).max()))
        return max(drifts)
