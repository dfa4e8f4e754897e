"""Runs the converter on a model with chosen layers returned, and judges each of them."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from quantfuzz.checking.check import Check
from quantfuzz.checking.drawing import options_of
from quantfuzz.core.backend import Backend
from quantfuzz.core.job import Job
from quantfuzz.core.settings import Settings
from quantfuzz.core.stages import Stages
from quantfuzz.core.verdict import Verdict
from quantfuzz.models import cutting, sizes, widening
from quantfuzz.models.books import Books, Cut, Kept, Suspect
from quantfuzz.models.subject import Subject
from quantfuzz.models.survey import Survey
from quantfuzz.oracle import drift
from quantfuzz.oracle.account import Account
from quantfuzz.oracle.judge import Oracle, Outputs
from quantfuzz.oracle.recorder import Recording
from quantfuzz.oracle.tolerance import Tolerance

_IGNORES_INPUT = (
    "the model gives the same outputs on every input, so they prove nothing; load its weights, or"
    " run a few batches in training mode to warm up its batch norms, before you quantize it"
)
_UNBOUNDED = (
    "output {} of the model is NaN or overflows to infinity on a finite input, in PyTorch itself;"
    " look for a scale of zero, or a sum past the range of its type"
)
_ONE_SIZE = "The converted model takes only one size, so each size was converted on its own."


@dataclass(frozen=True)
class Bench:
    """All that a step of the check may use, in the process that does it."""

    subject: Subject
    backend: Backend
    settings: Settings
    stages: Stages = field(default_factory=Stages)
    say: Callable[[str], None] = lambda progress: None


@dataclass(frozen=True)
class Trial:
    kept: Kept
    verdict: Verdict  # on the converter
    accounts: Mapping[int, Account] = field(default_factory=dict)  # by layer; none if it gave none
    outputs: Outputs = ()  # the model's own, as the converter gave them
    suspects: tuple[Suspect, ...] = ()
    gaps: tuple[str, ...] = ()  # why the layers that have an account are not the whole proof
    remarks: tuple[str, ...] = ()  # on how the model was converted

    def has_the_outputs_of(self, other: "Trial") -> bool:
        return bool(self.outputs) and _digest(self.outputs) == _digest(other.outputs)


def attempt(survey: Survey, kept: Kept, known: Trial | None, bench: Bench) -> Trial:
    """Outputs that equal those of the `known` trial are not judged again."""
    found = (first := _Attempt(survey, kept, bench)).trial(known)
    if bench.subject.example and not (kept or found.accounts or first.is_dynamic):
        static = replace(bench, subject=replace(bench.subject, example=None, program=None))
        found = _Attempt(survey, kept, static).trial(known)
        return replace(found, remarks=(*found.remarks, _ONE_SIZE))
    return found


def cuts_of(
    survey: Survey, kept: Kept, layers: Sequence[int], sample: int, bench: Bench, depth: int = 0
) -> dict[int, Cut]:
    """Make cases of these layers, with the operands that PyTorch gives them on that input."""
    attempt = _Attempt(survey, kept, bench)
    oracle = attempt.oracle(next(x for x in attempt.groups if sample in x), trusts=True)
    reference = next(x for x in oracle.references if sample in x.trace.samples)
    comparison = oracle.compare(reference, oracle.expected, _tolerance(bench))
    return {layer: cutting.cut(comparison, attempt.places[layer], depth) for layer in layers}


def drifts_of(survey: Survey, half_arithmetic: bool, bench: Bench) -> dict[int, drift.Drift]:
    """Find how far rounding can move each of the model's own outputs."""
    attempt, tolerance = _Attempt(survey, (), bench), _tolerance(bench)
    references = [x for group in attempt.groups for x in attempt.oracle(group, True).references]
    half_arithmetic &= tolerance.half_arithmetic
    return drift.drifts(references, replace(tolerance, half_arithmetic=half_arithmetic))


def _tolerance(bench: Bench) -> Tolerance:
    options = options_of(bench.backend, None, bench.settings)
    return bench.backend.tolerance(bench.settings, options)


class _Attempt:
    def __init__(self, survey: Survey, kept: Kept, bench: Bench) -> None:
        self._survey, self._kept, self._bench = survey, kept, bench
        self._tolerance = _tolerance(bench)
        self._check = Check(bench.backend, bench.settings, bench.stages)
        self._inputs, backend = bench.subject.samples, bench.backend
        self._model = survey.returning(kept, bench.subject, backend.returns_codes)
        own = {at: x.output for at, x in enumerate(survey.layers) if x.output is not None}
        places = own | {at: place for place, at in enumerate(kept, len(own))}
        self.places, self._own = dict(sorted(places.items())), len(own)
        count = len(self._inputs)
        parts = np.array_split(range(count), count // bench.subject.group or 1)
        self.groups: list[list[int]] = [part.tolist() for part in parts]
        self._books, self._outputs = Books(survey, kept, self.places), list[Any]()
        self._references: set[bytes] = set()  # a digest of PyTorch's outputs on each input
        self._remarks: list[str] = []
        self._accounts: Mapping[int, Account] = {}
        self.is_dynamic = False  # whether the converter has been told that the sizes vary

    def trial(self, known: Trial | None) -> Trial:
        verdict = self._check.guarded(partial(self._convert_and_judge, known))
        rewrites = tuple(self._check.rewrites)
        self.is_dynamic |= bool(verdict.read - {"model"}) and not rewrites
        if verdict.name not in ("pass", "inconclusive", "mismatch"):
            return Trial(self._kept, verdict, remarks=rewrites)
        remarks = (*rewrites, *self._remarks)
        about = self._books.suspects, self._books.judgement.gaps, remarks
        return Trial(self._kept, verdict, self._accounts, self._outputs, *about)

    def oracle(self, group: Sequence[int], trusts: bool = False) -> Oracle:
        with self._bench.stages.enter("pytorch", "reference"):
            first = Recording(self._model, self._inputs[group[0]])
            others = [Recording(self._model, self._inputs[at], first) for at in group[1:]]
        return Oracle([first, *others], group[0], trusts)

    def _convert_and_judge(self, known: Trial | None, workdir: Path) -> Verdict:
        self._bench.say("converting")
        results = self._results(self._check.converted(self._job(workdir)))
        if not self._kept:
            counts = {layer.name: layer.weights for layer in self._survey.layers if layer.weights}
            self._remarks += filter(None, [widening.remark(counts, self._check.conversion.host)])
        if known:
            results = iter(list(results))
            if _digest(self._outputs) == _digest(known.outputs):
                self._accounts = {at: known.accounts.get(at, Account()) for at in self.places}
                return known.verdict
        for group in self.groups:
            self._judge(group, list(islice(results, len(group))))
        if len(self._references) == 1:
            self._books.doubt(_IGNORES_INPUT)
        self._accounts = self._books.accounts
        return self._books.verdict()

    def _job(self, workdir: Path) -> Job:
        subject, backend = self._bench.subject, self._bench.backend
        program = None if self._kept else subject.program
        example = (program and subject.example) or self._inputs[0]
        batch = sizes.batch_range(program, example) if program and backend.dynamic_batch else None
        self.is_dynamic = batch is not None
        job = self._check.job(self._model, example, workdir, self._survey.is_native, program, batch)
        if self._survey.export:
            job.options = {**job.options, **(backend.onnx_options or {})}
            self._survey.export.save(self._kept, job.workdir / "model.onnx")
        return job

    def _results(self, run: Callable[[Any], Outputs]) -> Iterator[Sequence[Any]]:
        for number, args in enumerate(self._inputs, 1):
            self._bench.say(f"running input {number} of {len(self._inputs)}")
            [outputs] = run([args])
            self._outputs.append(outputs[: self._own] if self._kept else outputs)
            yield outputs

    def _judge(self, group: Sequence[int], outputs: Outputs) -> None:
        self._bench.say(f"judging inputs {group[0] + 1} to {group[-1] + 1} of {len(self._inputs)}")
        oracle = self.oracle(group)
        self._references.update(_digest([sample[: self._own]]) for sample in oracle.expected)
        self._books.add(oracle.judge(outputs, self._tolerance))
        for reference in oracle.references:
            if (output := reference.unbounded_output(range(self._own))) is not None:
                self._books.doubt(_UNBOUNDED.format(output))


def _digest(outputs: Outputs) -> bytes:
    digest = hashlib.sha256()
    for array in chain(*outputs):
        digest.update(f"{array.shape}{array.dtype}".encode())
        digest.update((array + 0 if array.dtype.kind in "fV" else array).tobytes())  # -0.0 is 0.0
    return digest.digest()
