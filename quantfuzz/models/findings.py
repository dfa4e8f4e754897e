"""Gives a model's failure to the pipeline, and keeps the user's data out of what that writes."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from quantfuzz.core.verdict import OF_THE_CONVERTER
from quantfuzz.findings.finding import Finding
from quantfuzz.findings.folder import FINDINGS_FOLDER
from quantfuzz.generators.evaluate import InvalidGraphError
from quantfuzz.models import reducing
from quantfuzz.models.outcome import Row
from quantfuzz.triage import isolated, settling
from quantfuzz.triage.experiments import Attempt, Experiments
from quantfuzz.triage.known import KnownBugs
from quantfuzz.triage.ledger import Hits
from quantfuzz.triage.settling import Settled

if TYPE_CHECKING:
    from quantfuzz.models.books import Suspect

_RERUN = '''"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken.

No small case shows this bug, so the script needs the model and quantfuzz.
"""
import os, subprocess, sys, tempfile

sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
with tempfile.TemporaryDirectory() as out:
    command = [sys.executable, '-m', 'quantfuzz', 'check', '--out', out, *{arguments!r}]
    folder = os.path.join(os.path.dirname(os.path.abspath(__file__)), {folder!r})
    status = subprocess.run(command, cwd=folder).returncode
sys.exit(min(abs(status), 2))
'''


def settle(
    suspect: "Suspect",
    rows: list[Row],
    known: KnownBugs,
    arguments: list[str],
    attempt: Attempt = isolated.check,
    runners: tuple[str, ...] = (),
) -> list[tuple[Settled, Hits]]:
    """Reduce a failure of the model to a known bug or a new finding.

    `arguments` are the flags that repeat the check, for a finding that has no case. A known
    crash of the whole model hides every other layer, so those are then checked alone. `runners` has
    the one on which the model failed.
    """
    known = known.on(runners[0]) if runners else known
    results, seen = [_settled(suspect, rows, known, arguments, attempt)], set[int]()
    for at, cut in suspect.cuts() if suspect.layer is None and results[0][0].bug else ():
        if at in seen or not results[-1][0].bug:  # the cuts that follow have several layers
            break
        seen.add(at)
        if isinstance(cut, str) or rows[at].name == results[0][1].layer:
            continue
        with suppress(InvalidGraphError):
            if (verdict := attempt(cut, known.settings, True)).name in OF_THE_CONVERTER:
                alone = replace(suspect, layer=at, verdict=verdict, cuts=[(at, cut)].copy)
                results.append(_settled(alone, rows, known, arguments, attempt))
    return results


def _settled(
    suspect: "Suspect", rows: list[Row], known: KnownBugs, arguments: list[str], attempt: Attempt
) -> tuple[Settled, Hits]:
    settings, verdict, layer = known.settings, suspect.verdict, suspect.layer
    experiments = Experiments(settings, known.backend, verdict.name in OF_THE_CONVERTER, attempt)
    hit = Hits(verdict=verdict.name, stage=verdict.stage, runners=list(settings.runners))
    reason = "no single layer is known to fail" if layer is None else ""
    for at, cut in suspect.cuts():
        if isinstance(cut, str):
            reason = reason or cut
        elif found := reducing.reproduced(verdict, cut, experiments, layer is not None):
            layer, hit.layer, needs = at, rows[at].name, found.needs
            warning = f"The case holds {needs}, as --weights allows. Take care where you share it."
            note = warning if needs else "The case holds none of the model's weights or inputs."
            settled = settling.settle(replace(found.failure, notes=(note,)), known, attempt)
            case = settled.finding and settled.finding.case
            if settled.bug:
                return replace(settled, finding=None) if needs else settled, hit
            if case and (settings.weights or not needs):
                hit.weights = reducing.weight_count(case) * found.has_weights
                return settled, hit
            reason = f"the fault needs {needs}; give --weights to have them written"
            break
    notes = [
        f"There is no reduced case, as {reason or 'the layer does not fail when it is cut out'}."
    ]
    if settings.onnx and experiments.converts:
        notes.append(f"A case is exported afresh, so the fault may be in {settings.onnx} itself.")
    row = None if layer is None else rows[layer]
    home = os.path.relpath(Path.cwd(), settings.out / FINDINGS_FOLDER / "id")
    script = _RERUN.format(arguments=arguments, folder=home)
    verdict = replace(verdict, explanation=shareable(verdict.explanation, settings.weights))
    place = f"{row.name} ({row.op})" if row else "the model"
    finding = Finding.without_case(place, verdict, notes, script, known.backend)
    hit.layer = row.name if row else None
    return Settled(finding=finding, tried=known.tried), hit


def shareable(explanation: str, with_values: bool) -> str:
    """Leave out the examples of wrong elements, which are the user's activations or weights."""
    return explanation if with_values else re.sub(r"\n +input \d+, element .*", "", explanation)
