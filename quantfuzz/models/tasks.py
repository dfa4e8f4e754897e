"""The worker's side of `quantfuzz check`.

It loads the model once. Each step then runs in a new sandbox, which inherits the model as it was
loaded, and whose memory is gone before the next conversion starts.
"""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quantfuzz.checking.loading import resolve
from quantfuzz.core.backend import Backend
from quantfuzz.core.errors import SetupError
from quantfuzz.core.job import Runner
from quantfuzz.core.settings import Settings
from quantfuzz.core.stages import TIMEOUT, Stage, Stages
from quantfuzz.core.verdict import OF_THE_CONVERTER
from quantfuzz.generators import jsonfile
from quantfuzz.models import findings
from quantfuzz.models.outcome import Examined
from quantfuzz.models.request import is_onnx
from quantfuzz.triage import isolated
from quantfuzz.triage.known import KnownBugs
from quantfuzz.triage.ledger import Hits
from quantfuzz.triage.settling import Settled
from quantfuzz.workers import worker
from quantfuzz.workers.sandbox import Death

if TYPE_CHECKING:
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
    result: "Result | None" = None


_state: _State


def load(settings: Settings, progress: Path) -> None:
    global _state
    backend = isolated.profile(settings)
    isolated.runners(settings)  # One that cannot serve is refused before the model is loaded.
    import torch

    from quantfuzz.models import examination, opening  # noqa: F401  Sandboxes inherit them.

    jsonfile.write_text(progress, f"loading {settings.model}")
    _state = _State(settings, progress, backend, opening.load(settings))
    torch.set_num_threads(1)  # whatever a factory chose: thread pools do not survive a fork


def runners() -> list[Runner]:
    return isolated.runners(_state.settings)


def examine(runner: str | None) -> Examined:
    import torch

    from quantfuzz.models import examination

    _state.settings = replace(_state.settings, runners=(runner,) if runner else ())
    _state.result = result = examination.examine(_state.subject, _survey, _step)
    rows, engine = result.rows(), torch.backends.quantized.engine
    suspects = [
        (x.verdict.name, "" if x.layer is None else rows[x.layer].op) for x in result.suspects
    ]
    about = len(_state.subject.samples), result.conversions, result.doubt, suspects
    return Examined(result.verdict, rows, result.notes, _state.backend, engine, *about)


def settle(number: int, known: KnownBugs, arguments: list[str]) -> list[tuple[Settled, Hits]]:
    assert _state.result is not None
    jsonfile.write_text(_state.progress, "reducing a failure")
    suspect, rows = _state.result.suspects[number], _state.result.rows()
    return findings.settle(suspect, rows, known, arguments, runners=_state.settings.runners)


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
