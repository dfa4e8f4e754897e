"""One conversion of the model, with some of its layers returned, and the judging of each."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from quantfuzz import explain
from quantfuzz.checking import Check, Inputs
from quantfuzz.generators.case import Case
from quantfuzz.job import Job
from quantfuzz.layers import cutting, samples
from quantfuzz.layers.subject import Subject
from quantfuzz.layers.survey import Survey
from quantfuzz.loading import Converter
from quantfuzz.oracle.audit import Account, Audit
from quantfuzz.oracle.evidence import MIN_LIVE_SHARE
from quantfuzz.oracle.judge import Outputs
from quantfuzz.oracle.recorder import Recording, codes, merge
from quantfuzz.oracle.tolerance import Tolerance
from quantfuzz.oracle.trace import Trace
from quantfuzz.oracle.violation import Violation
from quantfuzz.protocol import OnlyCompiled
from quantfuzz.settings import Settings
from quantfuzz.stages import Stages
from quantfuzz.verdict import ONE_STEP, Name, Verdict

_MOST_NAMES = 4
_MOST_CUTS = 3  # of different ops; each takes up to a minute to reduce
IGNORES_INPUT = (
    "the model gives the same outputs on every input, so they prove nothing; load its weights, or"
    " run a few batches in training mode to warm up its batch norms, before you quantize it"
)

Kept = tuple[int, ...]  # the layers that are returned after the model's own outputs
Cut = Case | str  # a layer as a case, or why it cannot be one


@dataclass(frozen=True)
class Bench:
    """All that a step of the check may use, in the process that does it."""

    subject: Subject
    converter: Converter
    settings: Settings
    stages: Stages = field(default_factory=Stages)
    say: Callable[[str], None] = lambda progress: None


@dataclass(frozen=True)
class Suspect:
    layer: int | None
    verdict: Verdict
    cut: Cut | None = None


@dataclass(frozen=True)
class Trial:
    kept: Kept
    verdict: Verdict  # on the converter
    accounts: Mapping[int, Account] = field(default_factory=dict)  # by layer; none if it gave none
    digest: str = ""  # of the model's own outputs, as the converter gave them
    suspects: tuple[Suspect, ...] = ()  # the first wrong layer of each op, in PyTorch too


def attempt(survey: Survey, kept: Kept, known: Trial | None, bench: Bench) -> Trial:
    """Outputs that equal those of the `known` trial are not judged again."""
    return _Attempt(survey, kept, bench).trial(known)


def cuts_of(survey: Survey, kept: Kept, layers: Sequence[int], bench: Bench) -> dict[int, Cut]:
    """These layers as cases, with the operands that PyTorch gives them."""
    attempt = _Attempt(survey, kept, bench)
    audit = attempt.of_pytorch(attempt.groups[0])
    return {layer: cutting.cut(audit, attempt.places[layer]) for layer in layers}


def legal_drift(survey: Survey, kept: Kept, bench: Bench) -> float:
    """The squared differences at the final outputs, if every choice in rounding goes one way."""
    attempt = _Attempt(survey, kept, bench)
    finals = [attempt.places[at] for at, layer in enumerate(survey.layers) if layer.is_final]
    return sum(max(attempt.of_pytorch(x).extreme_differences(finals)) for x in attempt.groups)


class _Attempt:
    def __init__(self, survey: Survey, kept: Kept, bench: Bench) -> None:
        self._survey, self._kept, self._bench = survey, kept, bench
        self._tolerance = Tolerance.parse(bench.settings.tolerance)
        self._check = Check(bench.converter, bench.settings, bench.stages)
        subject, layers = bench.subject, survey.layers
        self._model = survey.returning(kept, subject.model, subject.samples[0])
        own = {at: layer.output for at, layer in enumerate(layers) if layer.output is not None}
        places = own | {at: place for place, at in enumerate(kept, len(own))}
        self.places, self._own = dict(sorted(places.items())), len(own)
        count = len(subject.samples)
        parts = np.array_split(range(count), count // samples.group_size(subject.samples[0]) or 1)
        self.groups: list[list[int]] = [part.tolist() for part in parts]
        self._accounts: dict[int, Account] = {}
        self._suspects: dict[tuple[Name, str], Suspect] = {}
        self._digest, self._references = hashlib.sha256(), set[bytes]()
        self._doubts: list[str] = []

    def trial(self, known: Trial | None) -> Trial:
        verdict = self._check.guarded(lambda workdir: self._convert_and_judge(workdir, known))
        if verdict.name not in ("pass", "inconclusive", "mismatch"):
            return Trial(self._kept, verdict)
        suspects = sorted(self._suspects.values(), key=lambda suspect: suspect.layer or 0)
        return Trial(self._kept, verdict, self._accounts, self._digest.hexdigest(), tuple(suspects))

    def of_pytorch(self, group: Sequence[int]) -> Audit:
        return Audit(*self._record(group), self._tolerance)

    def _convert_and_judge(self, workdir: Path, known: Trial | None) -> Verdict:
        bench = self._bench
        bench.say("converting")
        try:
            run = self._check.converted(self._job(workdir))
        except OnlyCompiled as reason:
            return Verdict("compiled", str(reason))
        results: Iterator[Outputs] = ([self._run(run, at) for at in group] for group in self.groups)
        if known:
            results = iter(list(results))
            if known.digest == self._digest.hexdigest():
                self._accounts = {at: known.accounts[at] for at in self.places}
                return known.verdict
        for group, outputs in zip(self.groups, results, strict=True):
            if malformed := self._judge(group, outputs):
                return malformed
        return self._verdict()

    def _job(self, workdir: Path) -> Job:
        subject, survey = self._bench.subject, self._survey
        job = self._check.job(self._model, subject.samples[0], workdir, survey.is_native)
        job._program = None if self._kept else subject.program
        if survey.export:
            survey.export.save(self._kept, job.workdir / "model.onnx")
        return job

    def _run(self, run: Callable[[Inputs], list[list[Any]]], sample: int) -> list[Any]:
        inputs = self._bench.subject.samples
        self._bench.say(f"running input {sample + 1} of {len(inputs)}")
        [outputs] = run([inputs[sample]])
        for output in outputs[: self._own] if self._kept else outputs:
            self._digest.update(_fingerprint(output))
        return outputs

    def _record(self, group: Sequence[int]) -> tuple[Trace, Outputs]:
        with self._bench.stages.enter("pytorch", "reference"):
            recordings = [Recording(self._model, self._bench.subject.samples[at]) for at in group]
        expected = [[codes(tensor).numpy() for tensor in x.results] for x in recordings]
        return replace(merge(recordings)[0], samples=list(group)), expected

    def _judge(self, group: Sequence[int], outputs: Outputs) -> Verdict | None:
        """Adds to the accounts. Gives a verdict if the outputs are not even alike in form."""
        trace, expected = self._record(group)
        self._references.update(b"".join(map(_fingerprint, x[: self._own])) for x in expected)
        if None in trace.outputs:
            cause = trace.cut_short_by or "a choice of outputs"
            self._doubts.append(f"the model's steps depend on its data from {cause} on")
        if counts := {len(got) for got in outputs} - {len(self.places)}:
            text = f"got {min(counts)} outputs, PyTorch gives {len(self.places)}"
            return Verdict("mismatch", text, "run", "count")
        audit, malformed = Audit(trace, outputs, self._tolerance), None
        inputs = f"inputs {group[0] + 1} to {group[-1] + 1} of {len(self._bench.subject.samples)}"
        for number, (layer, place) in enumerate(self.places.items(), 1):
            self._bench.say(f"judging layer {number} of {len(self.places)} on {inputs}")
            if trace.outputs[place] and (malformed := _malformed(outputs, expected, place, group)):
                account = Account(mismatch=malformed)
            else:
                account = audit.account(place, with_pytorch=group[0] == 0)
            self._add(layer, account, audit, Audit(trace, expected, self._tolerance))
            if malformed:  # what follows has nothing to start from
                return self._verdict()
        return None

    def _add(self, layer: int, account: Account, audit: Audit, of_pytorch: Audit) -> None:
        op, place = self._survey.layers[layer].op, self.places[layer]
        faults: dict[Name, Violation | None] = {
            "mismatch": account.mismatch,
            "reference-bug": account.reference_bug,
        }
        for name, violation in faults.items():
            earlier = self._suspects.get((name, op))
            is_first = not self._accounts.get(layer, Account()).mismatch and not any(
                x.mismatch for at, x in self._accounts.items() if at < layer
            )
            has_room = is_first or sum(key[0] == name for key in self._suspects) < _MOST_CUTS
            if violation and (layer < (earlier.layer or 0) if earlier else has_room):
                has_values = name == "mismatch" and violation.symptom == "values"
                cut = cutting.cut(audit if has_values else of_pytorch, place)
                self._suspects[name, op] = Suspect(layer, self._blame(name, layer, violation), cut)
        # Bounds are as large as the tensor.
        lighter = [x and replace(x, bounds=None) for x in faults.values()]
        account = replace(account, mismatch=lighter[0], reference_bug=lighter[1])
        self._accounts[layer] = self._accounts.get(layer, Account()) + account

    def _blame(self, name: Name, at: int, violation: Violation) -> Verdict:
        layer, is_ours = self._survey.layers[at], name == "mismatch"
        output = "" if layer.output is None else f", output {layer.output},"
        whose = "is wrong" if is_ours else f"is wrong in PyTorch itself: {''.join(violation.steps)}"
        if hidden := self._survey.hidden_behind(at, self._kept):
            whose += f", or one before it that is not returned: {last_few(hidden)}" * is_ours
        return Verdict(
            name,
            f"layer {layer.name} ({layer.op}){output} {whose}\n{violation.text}",
            "run" if is_ours else "reference",
            ONE_STEP if violation.one_step else violation.symptom,
            sample=violation.sample,
            target=self._bench.settings.target,
        )

    def _verdict(self) -> Verdict:
        layers, accounts = self._survey.layers, self._accounts
        finals = {at: account for at, account in accounts.items() if layers[at].is_final}
        total = sum(accounts.values(), Account())
        drift = max((account.largest_difference for account in finals.values()), default=0.0)
        doubts = [*self._doubts] + [
            f"{op} in {layers[at].name} has no rule"
            for at, account in accounts.items()
            for op in sorted(account.unruled)
        ]
        if len(self._references) == 1 or not finals:
            doubts.append(IGNORES_INPUT)
        elif not self._doubts:
            doubts += [
                f"under {MIN_LIVE_SHARE:.0%} of the elements of output {layers[at].output} are live"
                for at, account in finals.items()
                if not account.proves_something
            ]
        wrong = [x for x in self._suspects.values() if x.verdict.name == "mismatch"]
        if wrong:
            verdict = min(wrong, key=lambda suspect: suspect.layer or 0).verdict
        elif doubts:
            verdict = Verdict("inconclusive", "; ".join(dict.fromkeys(doubts)))
        else:
            checked, pinned = total.evidence.checked, total.evidence.pinned
            text = f"{pinned / checked:.1%} of {checked} elements pinned; "
            verdict = Verdict("pass", text + explain.differences(total.allowances, drift))
        return replace(
            verdict,
            checked_elements=total.evidence.checked,
            pinned_elements=total.evidence.pinned,
            allowances=total.allowances,
            drift=drift,
        )


def last_few(names: Sequence[str]) -> str:
    return ", ".join([*["..."] * (len(names) > _MOST_NAMES), *names[-_MOST_NAMES:]])


def _fingerprint(array: Any) -> bytes:
    # Adding zero makes -0.0 the same as 0.0.
    values = array + 0 if array.dtype.kind == "f" else array
    return f"{array.shape}{array.dtype}".encode() + hashlib.sha256(values.tobytes()).digest()


def _malformed(
    outputs: Outputs, expected: Outputs, place: int, group: Sequence[int]
) -> Violation | None:
    for sample, got, right in zip(group, outputs, expected, strict=True):
        for symptom in ("shape", "dtype"):
            if (ours := getattr(got[place], symptom)) != (theirs := getattr(right[place], symptom)):
                text = f"got the {symptom} {ours}, PyTorch gives {theirs}"
                return Violation(symptom, text, place, sample)
    return None
