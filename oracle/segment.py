"""A part of a trace: the steps that make one tensor from the returned ones before it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from quantfuzz.oracle.envelope import Envelope
from quantfuzz.oracle.interval import Interval
from quantfuzz.oracle.readings import Dataflow
from quantfuzz.oracle.tolerance import DEFAULT, Tolerance
from quantfuzz.oracle.trace import INPUT, Ref, Step, Trace

# A rule holds dozens of float64 copies of its result, so larger batches are walked in parts.
_ELEMENTS_PER_WALK = 1 << 21

Values = Mapping[int, Tensor]  # by Ref.index; axis 0 counts samples


class Segment:
    def __init__(self, trace: Trace, flow: Dataflow, target: Ref, returned: frozenset[int]) -> None:
        self._trace, self.target = trace, target
        self.unruled: set[str] = set()  # filled by walking
        sources: dict[int, Ref] = {}
        steps: dict[int, Step] = {}
        pending = [target]
        while pending:
            ref = pending.pop()
            step = flow.producers[ref.index]
            is_pinned = ref.index in returned and ref.index != target.index and not ref.constant
            if step.op == INPUT or is_pinned:
                sources[ref.index] = step.results[0] if step.op == INPUT else ref
            elif step.results[0].index not in steps:
                steps[step.results[0].index] = step
                pending += step.operands
        self.sources = [sources[index] for index in sorted(sources)]
        self.steps = [steps[index] for index in sorted(steps)]
        self._made = [ref for step in self.steps for ref in step.results]

    def allowed(
        self,
        samples: Sequence[int],
        given: Values,
        tolerance: Tolerance,
        excused: Values | None = None,
    ) -> Interval:
        """The target's interval, where `given` has a row of each source for each of `samples`."""
        if self.target.constant:
            samples = samples[:1]
        parts = [
            self._walk(samples, rows, given, tolerance, [self.target], excused)[self.target.index]
            for rows in self._parts(len(samples))
        ]
        return (
            Interval(torch.cat([x.lo for x in parts]), torch.cat([x.hi for x in parts]))
            if (len(parts) > 1)
            else parts[0]
        )

    def outside_in_pytorch(self) -> dict[int, Tensor]:
        """Where each of PyTorch's own tensors leaves the envelope of the ones before it."""
        samples, values = range(len(self._trace.samples)), self._trace.values
        refs = [ref for ref in self._made if not ref.constant]
        masks: dict[int, list[Tensor]] = {ref.index: [] for ref in refs}
        for rows in self._parts(len(samples)) if refs else ():
            for index, allowed in self._walk(samples, rows, values, DEFAULT, refs, None).items():
                masks[index].append(~allowed.contains(values[index][rows].double()))
        whole = {index: torch.cat(parts) for index, parts in masks.items()}
        return {index: mask for index, mask in whole.items() if mask.any()}

    def _parts(self, count: int) -> list[slice]:
        sizes = [
            torch.Size(x.shape).numel() for x in (*self.sources, *self._made) if not x.constant
        ]
        size = max(_ELEMENTS_PER_WALK // max([*sizes, 1]), 1)
        return [slice(start, start + size) for start in range(0, count, size)]

    def _walk(
        self,
        samples: Sequence[int],
        rows: slice,
        given: Values,
        tolerance: Tolerance,
        pinned: Sequence[Ref],
        excused: Values | None,
    ) -> dict[int, Interval]:
        chosen, everything = list(samples[rows]), self._trace.values
        values = {
            ref.index: everything[ref.index] if ref.constant else everything[ref.index][chosen]
            for ref in self._made
        }
        values |= {ref.index: given[ref.index][rows] for ref in self.sources}
        steps = [*(Step(INPUT, (), {}, (ref,)) for ref in self.sources), *self.steps]
        envelope = Envelope(
            replace(self._trace, samples=chosen, steps=steps, values=values),
            tolerance,
            {ref.index: values[ref.index] for ref in pinned},
            {index: mask[chosen] for index, mask in (excused or {}).items()},
        )
        read = {self.target.index, *(ref.index for step in self.steps for ref in step.operands)}
        self.unruled.update(op for index, op in envelope.unruled.items() if index in read)
        return envelope.allowed
