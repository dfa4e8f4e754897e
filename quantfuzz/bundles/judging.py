"""Judges the outputs that came back in a bundle. These are tasks for workers."""

import zipfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import StrictStr

from quantfuzz.backends import built_in
from quantfuzz.bundles import run
from quantfuzz.bundles.manifest import BundledCase, fingerprint
from quantfuzz.campaign.tasks import Outcome
from quantfuzz.checking.loading import resolve
from quantfuzz.core import text
from quantfuzz.core.errors import SetupError
from quantfuzz.core.job import Job
from quantfuzz.core.settings import Settings
from quantfuzz.core.stages import Stage, Stages
from quantfuzz.core.targets import CPU
from quantfuzz.core.verdict import OF_THE_CONVERTER, Verdict
from quantfuzz.generators import jsonfile
from quantfuzz.generators.case import Case
from quantfuzz.generators.domain import why_not_buildable
from quantfuzz.generators.evaluate import InvalidGraphError
from quantfuzz.generators.graph import Frozen
from quantfuzz.triage import isolated
from quantfuzz.workers import worker
from quantfuzz.workers.sandbox import Death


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


def judge(settings: Settings, bundle: Path, packed: BundledCase) -> Judged:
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
    remark = f"A bundle ran it on {device}." * bool(device and verdict.name in OF_THE_CONVERTER)
    outcome = Outcome.of(
        int(packed.name), case, replace(verdict, target=settings.target, remark=remark)
    )
    return Judged(outcome, device, problem, worker.new_cpu_seconds())


def _unbuilt(case: Case, settings: Settings, packed: BundledCase) -> Verdict:
    """It failed to build, or was declined, and does so again here."""
    verdict = isolated.check(case, replace(settings, compile_only=True))
    if verdict.name == "compiled":
        raise _Unusable(f"do not exist, after a {packed.verdict} in bundling that does not repeat")
    return verdict


def _returned(bundle: Path, packed: BundledCase, case: Case) -> tuple[run.Samples, _Facts]:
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
    case: Case, settings: Settings, packed: BundledCase, outputs: run.Samples, facts: _Facts
) -> Verdict:
    if facts.symptom:
        return Stage("converter", "run").failure(facts.symptom, text.excerpt(facts.error))
    try:
        on_cpu = replace(settings, target=CPU)  # no compiler for the target is needed
        verdict, reference = isolated.call(partial(_check, case, on_cpu, outputs), on_cpu)
    except Death as death:
        return death.verdict
    if packed.verdict == "reference-bug" or verdict.name == "reference-bug":
        worker.sandbox.close()  # a faulty kernel may have written past its buffer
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
    from quantfuzz.checking.check import Check

    references = []

    def recall(job: Job) -> Any:
        references.append(fingerprint(check.oracle.expected))
        if built_in()[settings.converter].reads_onnx:
            job.path("onnx")  # so that a wrong file is put down to the exporter
        remaining = iter(outputs)
        return lambda *arrays: next(remaining)

    check = Check(replace(resolve(settings.converter), convert=recall), settings, stages)
    return check.of_case(case), references[0] if references else None
