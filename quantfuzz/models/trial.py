"""Runs the converter on a model with chosen layers returned, and judges each of them."""

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from quantfuzz.checking.check import Check
from quantfuzz.checking.drawing import options_of
from quantfuzz.core.backend import Backend, BuiltIn
from quantfuzz.core.job import CONSTANTS_FILE, Job
from quantfuzz.core.settings import Settings
from quantfuzz.core.stages import Stages
from quantfuzz.core.verdict import Name, Verdict
from quantfuzz.models import cutting, widening
from quantfuzz.models.books import Books, Cut, Kept, Suspect
from quantfuzz.models.subject import Subject
from quantfuzz.models.survey import Survey
from quantfuzz.oracle.account import Account
from quantfuzz.oracle.judge import Comparison, Oracle, Outputs, legal_drift
from quantfuzz.oracle.recorder import Recording
from quantfuzz.oracle.tolerance import Tolerance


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
    digests: tuple[bytes, ...] = ()  # of the model's own outputs from the converter, by input
    suspects: tuple[Suspect, ...] = ()
    gaps: tuple[str, ...] = ()  # why some layers have no account
    remark: str | None = None  # on the converted model's weights


def attempt(survey: Survey, kept: Kept, known: Trial | None, bench: Bench) -> Trial:
    """Outputs that equal those of the `known` trial are not judged again."""
    return _Attempt(survey, kept, bench).trial(known)


def cuts_of(
    survey: Survey, kept: Kept, layers: Sequence[int], bench: Bench, depth: int = 0
) -> dict[int, Cut]:
    """These layers as cases, with the operands that PyTorch gives them."""
    attempt = _Attempt(survey, kept, bench)
    comparison = attempt.compare(oracle := attempt.oracle(attempt.groups[0]), oracle.expected)
    return {layer: cutting.cut(comparison, attempt.places[layer], depth) for layer in layers}


def rounding_drift(survey: Survey, kept: Kept, bench: Bench) -> float:
    """The squared differences at the final outputs, if every choice in rounding goes one way."""
    attempt, tolerance = _Attempt(survey, kept, bench), _tolerance(bench)
    return math.fsum(
        legal_drift(attempt.oracle(x).references[0], tolerance) for x in attempt.groups
    )


def _tolerance(bench: Bench) -> Tolerance:
    options = options_of(bench.backend, None, bench.settings)
    return bench.backend.tolerance(bench.settings.tolerance, options)


class _Attempt:
    def __init__(self, survey: Survey, kept: Kept, bench: Bench) -> None:
        self._survey, self._kept, self._bench = survey, kept, bench
        self._tolerance = _tolerance(bench)
        self._check = Check(bench.backend, bench.settings, bench.stages)
        self._inputs, backend = bench.subject.samples, bench.backend
        as_codes = isinstance(backend, BuiltIn) and not backend.reads_onnx  # which compiles faster
        self._model = survey.returning(kept, bench.subject, as_codes)
        own = {at: x.output for at, x in enumerate(survey.layers) if x.output is not None}
        places = own | {at: place for place, at in enumerate(kept, len(own))}
        self.places, self._own = dict(sorted(places.items())), len(own)
        count = len(self._inputs)
        parts = np.array_split(range(count), count // bench.subject.group or 1)
        self.groups: list[list[int]] = [part.tolist() for part in parts]
        self._books, self._digests = Books(survey, kept, self.places), list[bytes]()
        self._remark: str | None = None
        self._accounts: Mapping[int, Account] = {}

    def trial(self, known: Trial | None) -> Trial:
        verdict = self._check.guarded(partial(self._convert_and_judge, known))
        if verdict.name not in ("pass", "inconclusive", "mismatch"):
            return Trial(self._kept, verdict)
        about = self._books.suspects, self._books.judgement.gaps, self._remark
        return Trial(self._kept, verdict, self._accounts, tuple(self._digests), *about)

    def oracle(self, group: Sequence[int]) -> Oracle:
        with self._bench.stages.enter("pytorch", "reference"):
            first = Recording(self._model, self._inputs[group[0]])
            others = [Recording(self._model, self._inputs[at], first) for at in group[1:]]
        return Oracle([first, *others], group[0])

    def compare(self, oracle: Oracle, outputs: Outputs, sample: int | None = None) -> Comparison:
        """On the inputs that send the model the same way as that one, or as the first."""
        holding = (x for x in oracle.references if sample in x.trace.samples)
        reference = next(holding, oracle.references[0])
        return oracle.compare(reference, outputs, self._tolerance)

    def _convert_and_judge(self, known: Trial | None, workdir: Path) -> Verdict:
        self._bench.say("converting")
        results = self._results(self._check.converted(job := self._job(workdir)))
        if not self._kept:
            sizes = {layer.name: layer.weights for layer in self._survey.layers if layer.weights}
            self._remark = widening.remark(sizes, job.workdir)
        if known:
            first = list(islice(results, self._bench.subject.compared))
            if known.digests[: len(first)] == tuple(self._digests):
                self._accounts = {at: known.accounts.get(at, Account()) for at in self.places}
                self._digests = list(known.digests)
                return known.verdict
            results = chain(first, results)
        for group in self.groups:
            self._judge(group, list(islice(results, len(group))))
        self._accounts = self._books.accounts
        return self._books.verdict()

    def _job(self, workdir: Path) -> Job:
        program = None if self._kept else self._bench.subject.program
        job = self._check.job(
            self._model, self._inputs[0], workdir, self._survey.is_native, program
        )
        if isinstance(self._bench.backend, BuiltIn):
            job.options = {**job.options, "constants": str(job.workdir / CONSTANTS_FILE)}
        if self._survey.export:
            self._survey.export.save(self._kept, job.workdir / "model.onnx")
            if isinstance(backend := self._bench.backend, BuiltIn):
                job.options = {**job.options, **backend.onnx_options}
        return job

    def _results(self, run: Callable[[Any], Outputs]) -> Iterator[Sequence[Any]]:
        for number, args in enumerate(self._inputs, 1):
            self._bench.say(f"running input {number} of {len(self._inputs)}")
            [outputs] = run([args])
            self._digests.append(_digest(outputs[: self._own] if self._kept else outputs))
            yield outputs

    def _judge(self, group: Sequence[int], outputs: Outputs) -> None:
        self._bench.say(f"judging inputs {group[0] + 1} to {group[-1] + 1} of {len(self._inputs)}")
        oracle = self.oracle(group)
        judgement = oracle.judge(outputs, self._tolerance)

        def cut(place: int, name: Name) -> tuple[Cut, Cut]:
            account = judgement.accounts[place]
            wrong = account.mismatch if name == "mismatch" else account.reference_bug
            seen = outputs if name == "mismatch" and account.outside else oracle.expected
            comparison = self.compare(oracle, seen, wrong.sample if wrong else None)
            return cutting.cut(comparison, place), cutting.with_neighbours(comparison, place)

        self._books.references.update(_digest(sample[: self._own]) for sample in oracle.expected)
        self._books.add(judgement, cut)


def _digest(arrays: Sequence[Any]) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.shape}{array.dtype}".encode())
        digest.update((array + 0 if array.dtype.kind in "fV" else array).tobytes())  # -0.0 is 0.0
    return digest.digest()
