"""Writes the folders of a check's findings, and gives their rows for summary.json."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from quantfuzz.core.backend import Backend
from quantfuzz.core.verdict import OF_THE_CONVERTER
from quantfuzz.findings import corpus, writeup
from quantfuzz.findings.corpus import Entry
from quantfuzz.findings.finding import component_of, listed
from quantfuzz.findings.folder import (
    CASE_FILE,
    FINDING_FILE,
    FINDINGS_FOLDER,
    REPORT_FILE,
    REPRO_FILE,
    VERDICT_FILE,
    clear_finding,
)
from quantfuzz.findings.stored_verdict import StoredVerdict
from quantfuzz.generators import jsonfile
from quantfuzz.generators.ops import OPS
from quantfuzz.models.outcome import LayerFinding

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


def store(
    found: LayerFinding, out: Path, backend: Backend, arguments: Sequence[str]
) -> dict[str, Any]:
    """`arguments` repeat the check."""
    reproducer, verdict, row = found.reproducer, found.verdict, found.row
    finding, stored, case = reproducer.finding, reproducer.stored, reproducer.case
    (folder := out / FINDINGS_FOLDER / id_of(found)).mkdir(parents=True, exist_ok=True)
    clear_finding(folder)  # an earlier run's case may hold weights
    if stored:
        entry, case = stored.entry, stored.case()
        corpus.copy_files(stored.folder, entry, folder, FINDING_FILE)
    elif finding:
        finding.write(folder)
        entry = finding.entry
    else:
        entry = Entry(
            title=_title(found), component=component_of(verdict, backend), notes=reproducer.notes
        )
        script = _RERUN.format(
            arguments=list(arguments), folder=os.path.relpath(Path.cwd(), folder)
        )
        jsonfile.write_text(folder / REPRO_FILE, script)
        jsonfile.write_text(folder / REPORT_FILE, writeup.write(entry, verdict, script))
        StoredVerdict(explanation=verdict.explanation).save(folder / VERDICT_FILE)
        if case:
            case.save(folder / CASE_FILE)
    traced = [op for op in re.split(r"\+|_(?=relu)", row.op) if op in OPS] if row else []
    return listed(folder.name, entry, case) | {
        "verdict": verdict.name,
        "stage": verdict.stage,
        "layer": row and row.name,
        "ops": case.graph.ops if case else traced,
        "first_case": 0,
        "hits": 1,
        "known": reproducer.is_known,
        # Whoever is at fault, the user's model is not converted right.
        "fails": verdict.name in OF_THE_CONVERTER and not reproducer.is_known,
        "notes": list(reproducer.notes),
        "reduced": bool(stored or (finding and finding.entry.matchers)),
        "weights": reproducer.weights,
    }


def id_of(found: LayerFinding) -> str:
    if stored := found.reproducer.stored:
        return stored.folder.name
    if finding := found.reproducer.finding:
        return finding.id
    digest = hashlib.sha256(f"{_title(found)} {found.verdict.symptom}".encode()).hexdigest()[:6]
    return f"{'layer' if found.row else 'model'}-{found.verdict.name}-{digest}"


def _title(found: LayerFinding) -> str:
    place = f"{found.row.name} ({found.row.op})" if found.row else "the model"
    return f"{place}: {found.verdict.name}"
