"""The worker's side of `quantfuzz check`.

It loads the model once. Each step then runs in a new sandbox, which inherits the model as it was
loaded, and whose memory is gone before the next conversion starts.
"""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quantfuzz.checking.loading import resolve
from quantfuzz.core.backend import Backend
from quantfuzz.core.errors import SetupError
from quantfuzz.core.settings import Settings
from quantfuzz.core.stages import TIMEOUT, Stage, Stages
from quantfuzz.core.verdict import OF_THE_CONVERTER, Verdict
from quantfuzz.findings.corpus import Stored
from quantfuzz.generators import jsonfile
from quantfuzz.models.outcome import Examined, LayerFinding
from quantfuzz.models.reducing import Reduction, Reproducer
from quantfuzz.models.request import is_onnx
from quantfuzz.triage import isolated
from quantfuzz.triage.experiments import Experiments
from quantfuzz.workers import worker
from quantfuzz.workers.sandbox import Death

if TYPE_CHECKING:
    from quantfuzz.models.books import Suspect
    from quantfuzz.models.result import Result
    from quantfuzz.models.subject import Subject
    from quantfuzz.models.survey import Survey
    from quantfuzz.models.trial import Bench

_LIMITS = {"memory": "--memory", TIMEOUT: "--timeout"}


@dataclass
class _State:
    settings: Settings
    progress: Path  # holds one line on what is being done
    backend: Backend
    subject: "Subject"
    survey: "Survey | None" = None
    result: "Result | None" = None


_state: _State


def load(settings: Settings, progress: Path) -> None:
    global _state
    backend = isolated.profile(settings)
    import torch

    from quantfuzz.models import examination, opening  # noqa: F401  Sandboxes inherit them.

    jsonfile.write_text(progress, f"loading {settings.model}")
    _state = _State(settings, progress, backend, opening.load(settings))
    torch.set_num_threads(1)  # whatever a factory chose: thread pools do not survive a fork


def examine() -> Examined:
    import torch

    from quantfuzz.models.examination import Examination
    from quantfuzz.models.result import Result

    survey = _step("finding the model's layers", _survey)
    if isinstance(survey, Verdict):
        _state.survey, _state.result = None, Result((), survey)
    else:
        _state.survey, _state.result = survey, Examination(survey, _step).result()
    result, engine = _state.result, torch.backends.quantized.engine
    counts = len(_state.subject.samples), result.conversions
    return Examined(result.verdict, result.rows(), result.notes, _state.backend, engine, *counts)


def findings(own: Sequence[Stored], bundled: Sequence[Stored]) -> list[LayerFinding]:
    return [_finding(x, own, bundled) for x in _state.result.suspects] if _state.result else []


def _finding(suspect: "Suspect", own: Sequence[Stored], bundled: Sequence[Stored]) -> LayerFinding:
    from quantfuzz.models import trial

    survey, result, settings = _state.survey, _state.result, _state.settings
    assert survey is not None
    assert result is not None
    layer, cut, verdict = suspect.layer, suspect.cut, suspect.verdict
    experiments = Experiments(settings, _state.backend, verdict.name in OF_THE_CONVERTER)
    reduction = Reduction(verdict, experiments, own, bundled)
    for depth in (0, 1):
        if layer is None and verdict.name == "crash":
            work = partial(
                trial.cuts_of, survey, survey.inner, range(len(survey.layers)), depth=depth
            )
            cuts = _step("cutting out each layer", work)
            jsonfile.write_text(_state.progress, "looking for a layer that crashes alone")
            layer = None if isinstance(cuts, Verdict) else reduction.first_failing(cuts)
            cut = None if layer is None else cuts[layer]
    row = None if layer is None else result.rows()[layer]
    if cut is None or row is None:
        note = "There is no reduced case, as no single layer is known to fail."
        return LayerFinding(row, verdict, Reproducer(notes=(note,)))
    jsonfile.write_text(_state.progress, f"reducing {row.name}")
    worker.sandbox.close()
    reproducer = reduction.of(cut, suspect.wider)
    if settings.onnx and not reproducer.finding and verdict.name in OF_THE_CONVERTER:
        note = f"A case is exported afresh, so the fault may be in {settings.onnx} itself."
        reproducer = replace(reproducer, notes=(*reproducer.notes, note))
    return LayerFinding(row, verdict, reproducer)


def _survey(bench: "Bench") -> "Survey":
    from quantfuzz.models.survey import survey

    found = survey(bench.subject)
    if path := _state.settings.onnx:
        from quantfuzz.models import own_onnx

        return own_onnx.matched(path, found, bench.subject)
    if is_onnx(_state.settings.model):
        from quantfuzz.models import own_onnx

        return own_onnx.alone(found, bench.subject)
    return found


def _step(title: str, work: Callable[["Bench"], Any]) -> Any:
    settings = _state.settings
    jsonfile.write_text(_state.progress, title)
    worker.sandbox.close()
    try:
        return isolated.call(partial(_in_sandbox, title, work), settings)
    except Death as death:
        verdict = death.verdict
        if verdict.symptom in _LIMITS and verdict.name not in OF_THE_CONVERTER:
            cause = verdict.explanation.partition("\n")[0]
            raise SetupError(
                f"{title}: the check {cause}; raise {_LIMITS[verdict.symptom]}"
            ) from None
        return replace(verdict, target=settings.target)


def _in_sandbox(title: str, work: Callable[["Bench"], Any], stages: Stages) -> Any:
    from quantfuzz.models.trial import Bench

    def say(doing: str) -> None:
        jsonfile.write_text(_state.progress, f"{title}: {doing}")

    settings = _state.settings
    try:
        return work(Bench(_state.subject, resolve(settings.converter), settings, stages, say))
    except SetupError:
        raise
    except Exception as error:
        return Stage().failure(type(error).__name__, "".join(traceback.format_exception(error)))
