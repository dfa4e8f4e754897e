"""Builds cases into a bundle. These are tasks for workers."""

import importlib
import platform
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from quantfuzz.bundles import run
from quantfuzz.bundles.manifest import Manifest, Packed, fingerprint
from quantfuzz.campaign import tasks, worker
from quantfuzz.campaign.sandbox import Death
from quantfuzz.converters import BUILT_IN
from quantfuzz.corpus import CASE_FILE
from quantfuzz.errors import SetupError
from quantfuzz.generators.case import Case
from quantfuzz.generators.domain import Domain
from quantfuzz.generators.evaluate import InvalidGraphError
from quantfuzz.job import Job
from quantfuzz.loading import resolve
from quantfuzz.protocol import OnlyCompiled
from quantfuzz.settings import Settings
from quantfuzz.stages import Stage, Stages
from quantfuzz.verdict import Verdict


def empty_manifest(settings: Settings, seed: int) -> Manifest:
    worker.profile(settings)
    return worker.sandboxed(partial(_empty_manifest, settings, seed), settings)


def _empty_manifest(settings: Settings, seed: int, stages: Stages) -> Manifest:
    import tvm
    from tvm.support import cc

    from quantfuzz.converters import cuda_compilers, tvm_targets

    to = tvm_targets.resolve(settings.target)
    if to.kind == "cuda" and not to.compiler:
        raise SetupError(f"a bundle for CUDA needs a compiler here; {cuda_compilers.REMEDY}")
    if not cc.get_cc():
        raise SetupError("a bundle's libraries need a C++ compiler to link them; install g++")
    if reason := tvm_targets.why_foreign(to.target.host if to.is_gpu else to.target):
        raise SetupError(f"the target cannot be linked here: {reason}; bundle on such a machine")
    return Manifest(
        converter=settings.converter,
        options=settings.options,
        target=settings.target,
        seed=seed,
        timeout=settings.timeout,
        memory=settings.memory,
        tvm=tvm.__version__,
        machine=platform.machine(),
        device=to.kind if to.is_gpu else "cpu",
    )


def pack(
    settings: Settings, domain: Domain, seed: int, indices: range, bundle: Path
) -> list[tuple[Packed, Verdict]]:
    worker.preload(settings.converter)
    cases: list[Case] = []
    while len(cases) < len(indices):
        cases += tasks.draw(domain, (seed << 64) + indices.start + len(cases))
    return [
        _pack_one(case, settings, f"{index:05}", bundle)
        for index, case in zip(indices, cases, strict=False)
    ]


def _pack_one(case: Case, settings: Settings, name: str, bundle: Path) -> tuple[Packed, Verdict]:
    (folder := bundle / run.CASES / name).mkdir(parents=True)
    case.save(folder / CASE_FILE)
    worker.profile(settings)
    try:
        verdict, reference = worker.sandboxed(partial(_build, case, settings, folder), settings)
    except Death as death:
        verdict, reference = death.verdict, None
    except InvalidGraphError as error:
        verdict, reference = Stage().failure("InvalidGraphError", str(error)), None
    if verdict.name == "reference-bug":  # a faulty kernel may have written past its buffer
        worker.renew_sandbox()
    digest = run.digest(folder) if reference else None
    return Packed(name=name, verdict=verdict.name, digest=digest, reference=reference), verdict


def _build(
    case: Case, settings: Settings, folder: Path, stages: Stages
) -> tuple[Verdict, str | None]:
    from quantfuzz.checking import Check

    exporter = _Exporter(settings.converter, folder, case.graph.sample_count)
    check = Check(replace(resolve(settings.converter), function=exporter), settings, stages)
    verdict = check.of_case(case)
    return verdict, fingerprint(check.oracle.expected) if exporter.is_done else None


@dataclass
class _Exporter:
    """A converter that writes down its library, and then the inputs that it is given."""

    converter: str
    folder: Path
    sample_count: int
    is_done: bool = False

    def __call__(self, job: Job) -> Callable[..., list[Any]]:
        from quantfuzz.converters import tvm_backend, tvm_targets

        module, used = importlib.import_module(BUILT_IN[self.converter].module).to_relax(job)
        built, samples = tvm_backend.build(job, module, exported=True), []
        with job.stage("tvm_library"):
            built.executable.export_library(str(self.folder / run.LIBRARY))
        if built.kernels:
            (self.folder / run.KERNELS).write_bytes(built.kernels)

        def record(*arrays: Any) -> list[Any]:
            samples.append([arrays[at] for at in (range(len(arrays)) if used is None else used)])
            if len(samples) < self.sample_count:
                return []
            run.save(self.folder / run.INPUTS, samples)
            self.is_done = True
            raise OnlyCompiled(tvm_backend.checks(built, tvm_targets.resolve(job.target)))

        return record
