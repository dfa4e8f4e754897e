"""Judges the outputs that came back in a bundle. These are tasks for workers."""

import zipfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import StrictStr

from quantfuzz import explain
from quantfuzz.bundles import run
from quantfuzz.bundles.manifest import Packed, fingerprint
from quantfuzz.campaign import worker
from quantfuzz.campaign.sandbox import Death
from quantfuzz.campaign.tasks import Outcome
from quantfuzz.errors import SetupError
from quantfuzz.generators import jsonfile
from quantfuzz.generators.case import Case, Frozen
from quantfuzz.generators.domain import why_not_buildable
from quantfuzz.generators.evaluate import InvalidGraphError
from quantfuzz.job import Job
from quantfuzz.loading import resolve
from quantfuzz.settings import Settings
from quantfuzz.stages import Stage, Stages
from quantfuzz.triage.failure import Failure
from quantfuzz.triage.finding import Finding
from quantfuzz.triage.investigate import Investigation
from quantfuzz.triage.traits import Features
from quantfuzz.verdict import Verdict


class _Facts(Frozen):
    """What run.py writes beside the arrays."""

    digest: StrictStr
    device: StrictStr = ""
    symptom: StrictStr = ""
    error: StrictStr = ""


class _Unusable(ValueError):
    """The text completes "The outputs ..."."""


@dataclass(frozen=True)
class Judged:
    outcome: Outcome
    device: str  # that ran it, if that is known
    problem: str | None  # why outputs that should be there were not judged
    cpu_seconds: float


def judge(settings: Settings, bundle: Path, packed: Packed) -> Judged:
    worker.profile(replace(settings, target="cpu"))
    case, device, problem = packed.case(bundle), "", None
    try:
        if reason := why_not_buildable(case):
            raise _Unusable(f"cannot be judged here ({reason})")
        if packed.digest is None:
            verdict = _unbuilt(case, settings, packed)
        else:
            outputs, facts = _returned(bundle, packed, case)
            verdict, device = _verdict(case, settings, packed, outputs, facts), facts.device
    except _Unusable as error:
        verdict, problem = Verdict("compiled", f"its outputs {error}"), str(error)
    except InvalidGraphError as error:
        raise SetupError(f"{packed.folder(bundle)}: {str(error).splitlines()[0]}") from None
    verdict = replace(verdict, target=settings.target)
    outcome = Outcome.of(int(packed.name), verdict, Features.of(case, verdict), case)
    return Judged(outcome, device, problem, worker.new_cpu_seconds())


def triage(settings: Settings, failure: Failure, device: str) -> tuple[Finding, bool, float]:
    """The finding, whether it could be reduced here, and the CPU time."""
    worker.renew_sandbox()
    investigation = Investigation(failure, settings, worker.profile(settings), worker.check)
    ran = bool(device) and failure.needs_converter
    finding = investigation.finding(*[f"A bundle ran it on {device}."] * ran)
    return finding, investigation.is_reduced, worker.new_cpu_seconds()


def _unbuilt(case: Case, settings: Settings, packed: Packed) -> Verdict:
    """It failed to build, or was declined, and does so again here."""
    verdict = worker.check(case, replace(settings, compile_only=True))
    if verdict.name == "compiled":
        raise _Unusable(f"do not exist, after a {packed.verdict} in bundling that does not repeat")
    return verdict


def _returned(bundle: Path, packed: Packed, case: Case) -> tuple[run.Samples, _Facts]:
    if not (path := run.output_file(bundle, packed.name)).exists():
        raise _Unusable("are missing")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > jsonfile.MAX_BYTES:
                raise ValueError("too large")
        outputs, header = run.load(path)
        facts = _Facts.model_validate(header)
    except Exception:  # zipfile, zlib, numpy and json each have errors of their own
        raise _Unusable("are damaged") from None
    if facts.digest != packed.digest:
        raise _Unusable("are those of another case or bundle")
    if not facts.symptom and len(outputs) != case.graph.sample_count:
        raise _Unusable("are damaged")
    return outputs, facts


def _verdict(
    case: Case, settings: Settings, packed: Packed, outputs: run.Samples, facts: _Facts
) -> Verdict:
    if facts.symptom:
        return Stage("converter", "run").failure(facts.symptom, explain.excerpt(facts.error))
    try:
        verdict, reference = worker.sandboxed(partial(_check, case, settings, outputs), settings)
    except Death as death:
        return death.verdict
    if packed.verdict == "reference-bug" or verdict.name == "reference-bug":
        worker.renew_sandbox()  # a faulty kernel may have written past its buffer
    if reference in (None, packed.reference):
        return verdict
    if packed.verdict != "reference-bug":
        raise _Unusable("cannot be judged here, as PyTorch gives other results than in bundling")
    # Such a kernel may read stray memory, so the fingerprint cannot tell if it is the same model.
    doubt = Verdict("inconclusive", "PyTorch's results differ from those in bundling")
    return verdict if verdict.name == "reference-bug" else doubt


def _check(
    case: Case, settings: Settings, outputs: run.Samples, stages: Stages
) -> tuple[Verdict, str | None]:
    from quantfuzz.checking import Check

    references = []

    def recall(job: Job) -> Any:
        references.append(fingerprint(check.oracle.expected))
        remaining = iter(outputs)
        return lambda *arrays: next(remaining)

    check = Check(replace(resolve(settings.converter), function=recall), settings, stages)
    return check.of_case(case), references[0] if references else None
