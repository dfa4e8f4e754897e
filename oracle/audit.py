"""Judges outputs one at a time, which gives evidence for each and suits models of any size."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from quantfuzz.oracle.envelope import WrongShape
from quantfuzz.oracle.evidence import Evidence, step_sizes, weigh
from quantfuzz.oracle.interval import Interval
from quantfuzz.oracle.judge import Outputs, allowances_in
from quantfuzz.oracle.readings import Dataflow, Reading
from quantfuzz.oracle.segment import Segment
from quantfuzz.oracle.tolerance import DEFAULT, STRICT, Tolerance
from quantfuzz.oracle.trace import Ref, Trace
from quantfuzz.oracle.violation import Violation, wrong_values

# Telling the allowances apart takes further walks. Drift starts in the first layers that differ,
# so it is done only until their tensors have had this many elements.
_MOST_EXPLAINED = 1 << 21


@dataclass(frozen=True)
class Account:
    """What is known of one output, on some inputs. Counts are of elements."""

    evidence: Evidence = field(default_factory=Evidence)
    proves_something: bool = False
    differing: int = 0  # from PyTorch
    largest_difference: float = 0.0  # in steps
    squared_difference: float = 0.0  # their sum
    outside: int = 0
    mismatch: Violation | None = None
    reference_bug: Violation | None = None
    unruled: frozenset[str] = frozenset()
    # Differences that are known to arise here, and are not just carried in by the operands.
    allowances: Mapping[str, int] = field(default_factory=dict)

    def __add__(self, later: "Account") -> "Account":
        return Account(
            self.evidence + later.evidence,
            self.proves_something or later.proves_something,
            self.differing + later.differing,
            max(self.largest_difference, later.largest_difference),
            self.squared_difference + later.squared_difference,
            self.outside + later.outside,
            self.mismatch or later.mismatch,
            self.reference_bug or later.reference_bug,
            self.unruled | later.unruled,
            dict(Counter(self.allowances) + Counter(later.allowances)),
        )


class Audit:
    """A converter's outputs on the inputs of one trace. Their shapes must be right."""

    def __init__(self, trace: Trace, outputs: Outputs, tolerance: Tolerance) -> None:
        self.trace, self.flow = trace, Dataflow(trace)
        self._explained = 0  # elements
        self._outputs, self._tolerance = outputs, tolerance
        self._readings = {at: self.flow.reading(ref) for at, ref in enumerate(trace.outputs) if ref}
        self._shown_by = {r.ref.index: at for at, r in reversed(self._readings.items())}
        self._all = range(len(trace.samples))

    def segment(self, at: int) -> Segment:
        return Segment(self.trace, self.flow, self._readings[at].ref, frozenset(self._shown_by))

    def value(self, ref: Ref) -> Tensor:
        """The converter's, if it returned that tensor."""
        at = self._shown_by.get(ref.index)
        return self.trace.values[ref.index] if at is None else self._seen(at)[0]

    def account(self, at: int, with_pytorch: Sequence[int]) -> Account:
        """PyTorch is checked where the converter is wrong, and on the given samples."""
        if at not in self._readings or 0 in self._readings[at].ref.shape:
            return Account()
        try:
            return self._account(at, with_pytorch)
        except WrongShape as error:
            return Account(reference_bug=Violation("shape", str(error)))

    def _account(self, at: int, with_pytorch: Sequence[int]) -> Account:
        reading, segment, (seen, off_grid) = self._readings[at], self.segment(at), self._seen(at)
        reference = self.trace.values[reading.ref.index].expand(seen.shape)
        given = {ref.index: self.value(ref) for ref in segment.sources}
        allowed, pytorch_is_inside = self._walk(segment, given, with_pytorch)
        allowed = allowed.map(lambda end: end.expand(seen.shape))
        differs = (seen != reference) & ~(seen.isnan() & reference.isnan())
        wrong, bug = ~allowed.contains(seen) | off_grid, None
        if (wrong.any() or not pytorch_is_inside) and (excused := segment.outside_in_pytorch()):
            bug = self._reference_bug(*next(iter(excused.items())))
            # On other operands, it is not known what PyTorch's faulty kernel would give.
            same = torch.zeros_like(differs)
            same[self._unchanged(given)] = True
            if excused.keys() - {reading.ref.index}:
                allowed = segment.allowed(self._all, given, self._tolerance, excused)
                wrong = (~allowed.contains(seen) & same) | off_grid
            if reading.ref.index in excused:
                wrong &= (differs & same) | ~excused[reading.ref.index].any(0)
        mismatch = None
        if wrong.any():
            samples = self.trace.samples
            steps = [str(step) for step in segment.steps if not step.results[0].constant]
            made_by = [step for step in steps if "quantize_per" not in step] or steps
            mismatch = wrong_values(reading, wrong, seen, allowed, reference, samples, at, made_by)
        distance = ((seen - reference.double()) / step_sizes(reference)).nan_to_num(0, 0, 0).abs()
        evidence = weigh(reading, allowed, reference, self._tolerance.steps)
        arising = differs & ~wrong & (allowed.lo != allowed.hi)
        return Account(
            evidence,
            evidence.proves_something,
            int(differs.sum()),
            float(distance.max()),
            float(distance.square().sum()),
            int(wrong.sum()),
            mismatch,
            bug,
            frozenset(segment.unruled),
            {} if segment.unruled else self._allowances(segment, given, seen, arising),
        )

    def _seen(self, at: int) -> tuple[Tensor, Tensor]:
        stacked = np.stack([outputs[at] for outputs in self._outputs])
        return self._readings[at].values(torch.from_numpy(stacked))

    def _walk(
        self, segment: Segment, given: Mapping[int, Tensor], with_pytorch: Sequence[int]
    ) -> tuple[Interval, bool]:
        """The envelope, and whether PyTorch is inside its own as far as that was looked at."""
        values, count = self.trace.values, len(self._all)
        if segment.target.constant:
            return segment.allowed(self._all, given, self._tolerance), True
        if self._tolerance == DEFAULT:
            # One walk reads the weights once, and PyTorch's own operands need no second row.
            same = self._unchanged(given)
            more = [at for at in with_pytorch if at not in same]
            rows = {
                at: torch.cat([x.double(), values[at][more].double()]) for at, x in given.items()
            }
            both = segment.allowed([*self._all, *more], rows, DEFAULT)
            ours, samples = both.map(lambda end: end[:count]), [*same, *more]
            theirs = both.map(lambda end: end[[*same, *range(count, len(end))]])
        else:
            ours, samples = segment.allowed(self._all, given, self._tolerance), list(with_pytorch)
            if not samples:
                return ours, True
            theirs = segment.allowed(samples, {at: values[at][samples] for at in given}, DEFAULT)
        return ours, bool(theirs.contains(values[segment.target.index][samples]).all())

    def _reference_bug(self, index: int, wrong: Tensor) -> Violation:
        step, values = self.flow.producers[index], self.trace.values
        ref = next(ref for ref in step.results if ref.index == index)
        alone = Segment(self.trace, self.flow, ref, frozenset(values))
        allowed, got = alone.allowed(self._all, values, DEFAULT), values[index].double()
        reading, samples = Reading(ref, self.flow.grid(ref)), self.trace.samples
        return wrong_values(reading, wrong, got, allowed, None, samples, None, [str(step)])

    def _allowances(
        self, segment: Segment, given: Mapping[int, Tensor], seen: Tensor, left: Tensor
    ) -> dict[str, int]:
        """Each element is put down to the narrowest allowance that leaves it this choice."""
        if not left.any() or self._explained > _MOST_EXPLAINED:
            return {}
        self._explained += seen.numel()
        allowances = {**allowances_in(segment.steps), "further steps": self._tolerance}
        used: Counter[str] = Counter()
        for name, tolerance in allowances.items():
            if not left.any():
                break
            chosen = left
            if tolerance != self._tolerance:
                allowed = segment.allowed(self._all, given, tolerance)
                chosen = left & allowed.contains(seen) & (allowed.lo != allowed.hi)
            left = left & ~chosen
            # What strict rounding allows is a difference of its own only on PyTorch's operands.
            rows = self._unchanged(given) if tolerance == STRICT else list(self._all)
            used[name] = int(chosen[rows].sum())
        return dict(+used)

    def _unchanged(self, given: Mapping[int, Tensor]) -> list[int]:
        """The samples on which these tensors are PyTorch's own."""
        pairs = [(ours, self.trace.values[index]) for index, ours in given.items()]
        return [at for at in self._all if all((a[at] == b[at]).all() for a, b in pairs)]

    def extreme_differences(self, finals: Sequence[int]) -> list[float]:
        """Squared differences in `finals` of two legal conversions: one rounds down, one up."""
        sums = []
        for end in ("lo", "hi"):
            values = dict(self.trace.values)
            for at in sorted(self._shown_by.values(), key=lambda at: self._readings[at].ref.index):
                if not (segment := self.segment(at)).target.constant:
                    index = segment.target.index
                    value = getattr(segment.allowed(self._all, values, self._tolerance), end)
                    if not segment.unruled:
                        values[index] = value.where(value.isfinite(), values[index]).float()
            refs = [self._readings[at].ref for at in finals if at in self._readings]
            pairs = [(values[ref.index].double(), self.trace.values[ref.index]) for ref in refs]
            steps = [
                ((ours - theirs) / step_sizes(theirs)).nan_to_num(0, 0, 0) for ours, theirs in pairs
            ]
            sums.append(sum(float(each.square().sum()) for each in steps))
        return sums
