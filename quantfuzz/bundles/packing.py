"""Builds cases into a bundle. These are tasks for workers."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from quantfuzz.backends import built_in
from quantfuzz.bundles import run
from quantfuzz.bundles.manifest import BundledCase, Manifest, fingerprint
from quantfuzz.campaign import tasks
from quantfuzz.campaign.plan import Plan
from quantfuzz.checking.loading import resolve
from quantfuzz.core.job import Job
from quantfuzz.core.settings import Settings
from quantfuzz.core.stages import Stage, Stages
from quantfuzz.core.verdict import Verdict
from quantfuzz.findings.folder import CASE_FILE
from quantfuzz.generators.case import Case
from quantfuzz.generators.evaluate import InvalidGraphError
from quantfuzz.triage import isolated
from quantfuzz.workers import worker
from quantfuzz.workers.sandbox import Death


def empty_manifest(settings: Settings) -> Manifest:
    fields = {key: x for key, x in vars(settings).items() if key in Manifest.model_fields}
    host = isolated.call(partial(_host, settings), settings)
    return Manifest.model_validate({**fields, **host, "cases": ()})


def _host(settings: Settings, stages: Stages) -> dict[str, str]:
    return built_in()[settings.converter].bundle_host(settings.target)


def pack(plan: Plan, indices: range) -> list[tuple[BundledCase, Verdict]]:
    packed, forms, settings = [], frozenset[str](), plan.settings
    for index in indices:
        (folder := settings.paths[0] / run.CASES / f"{index:05}").mkdir(parents=True)
        (case := next(tasks.drawn(plan, forms, index))).save(folder / CASE_FILE)
        try:
            verdict, reference = isolated.call(partial(_build, case, settings, folder), settings)
        except Death as death:
            verdict, reference = death.verdict, None
        except InvalidGraphError as error:
            verdict, reference = Stage().failure("InvalidGraphError", str(error)), None
        if verdict.name == "reference-bug":  # a faulty kernel may have written past its buffer
            worker.sandbox.close()
        forms, digest = forms | verdict.read, run.digest(folder) if reference else None
        item = BundledCase(
            name=folder.name, verdict=verdict.name, digest=digest, reference=reference
        )
        packed.append((item, verdict))
    return packed


def _build(
    case: Case, settings: Settings, folder: Path, stages: Stages
) -> tuple[Verdict, str | None]:
    """Has the converter write its library, and writes down the inputs that the library takes."""
    from quantfuzz.checking.check import Check
    from quantfuzz.checking.host import OnlyCompiled

    backend, samples = resolve(settings.converter), list[Any]()

    def convert(job: Job) -> Any:
        return partial(record, backend.convert(job))

    def record(inputs_of: Any, *arrays: Any) -> list[Any]:
        samples.append(inputs_of(*arrays))
        if len(samples) < case.graph.sample_count:
            return []
        run.save(folder / run.INPUTS, samples)
        absence = backend.absence(settings.target) or f"it was built for {settings.target}"
        raise OnlyCompiled(absence.partition("; not run")[0])

    options = {**settings.options, "bundle": str(folder)}
    check = Check(replace(backend, convert=convert), replace(settings, options=options), stages)
    verdict = check.of_case(case)
    return verdict, fingerprint(check.oracle.expected) if (folder / run.INPUTS).exists() else None
