"""The folders of a check's findings, and their entries in summary.json."""

import hashlib
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from quantfuzz import corpus
from quantfuzz.campaign.ledger import FINDINGS_FOLDER
from quantfuzz.corpus import (
    CASE_FILE,
    FINDING_FILE,
    REPORT_FILE,
    REPRO_FILE,
    VERDICT_FILE,
    Entry,
    Stored,
)
from quantfuzz.generators import jsonfile
from quantfuzz.generators.ops import OPS
from quantfuzz.layers.outcome import LayerFinding
from quantfuzz.layers.reducing import matching
from quantfuzz.loading import Profile
from quantfuzz.triage import blame, report
from quantfuzz.triage.stored_verdict import StoredVerdict

_RERUN = '''"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken.

No small case shows this bug, so the script needs the model and quantfuzz.
"""
import os, subprocess, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
with tempfile.TemporaryDirectory() as out:
    command = [sys.executable, '-m', 'quantfuzz', 'check', '--out', out, *{arguments!r}]
    status = subprocess.run(command, cwd={folder!r}).returncode
sys.exit(min(abs(status), 2))
'''


@dataclass(frozen=True)
class Shelf:
    out: Path
    profile: Profile
    known: Sequence[Stored]  # the user's own corpus
    bundled: Sequence[Stored]
    arguments: Sequence[str]  # that repeat the check

    def store(self, found: LayerFinding) -> dict[str, Any]:
        """Writes the folder, and gives the entry."""
        reproducer, verdict, row = found.reproducer, found.verdict, found.row
        finding, stored, case = reproducer.finding, reproducer.stored, reproducer.case
        folder = self.out / FINDINGS_FOLDER / id_of(found)
        shutil.rmtree(folder, ignore_errors=True)  # an earlier run's case may hold weights
        notes, is_known = list(reproducer.notes), stored is not None
        if stored:
            entry, case = stored.entry, stored.case()
            corpus.copy_files(stored.folder, entry, folder, FINDING_FILE)
        elif finding:
            finding.write(folder)
            entry, failure = finding.entry, (finding.features, finding.failure.verdict)
            notes, is_known = [*entry.notes, *notes], bool(matching(*failure, self.known))
            # It is known to us, but the user's model is wrong all the same.
            for bug in matching(*failure, self.bundled):
                link = f", {bug.entry.link}" if bug.entry.link else ""
                notes.append(f"It matches the bundled entry {bug.folder.name}{link}.")
        else:
            entry = self._write_unreduced(found, folder)
        traced = [op for op in re.split(r"\+|_(?=relu)", row.op) if op in OPS] if row else []
        return {
            "id": folder.name,
            "title": entry.title,
            "verdict": verdict.name,
            "component": entry.component,
            "stage": verdict.stage,
            "layer": row and row.name,
            "ops": case.graph.ops if case else traced,
            "nodes": sum(node.op != "quantize" for node in case.graph.nodes) if case else 0,
            "first_case": 0,
            "hits": 1,
            "known": is_known,
            "path": f"{FINDINGS_FOLDER}/{folder.name}",
            "notes": notes,
            "reduced": bool(finding or stored),
            "weights": reproducer.weights,
        }

    def _write_unreduced(self, found: LayerFinding, folder: Path) -> Entry:
        verdict, reproducer = found.verdict, found.reproducer
        component = blame.by_stage(verdict, self.profile)
        entry = Entry(title=_title(found), component=component, notes=reproducer.notes)
        script = _RERUN.format(arguments=list(self.arguments), folder=str(Path.cwd()))
        folder.mkdir(parents=True)
        jsonfile.write_text(folder / REPRO_FILE, script)
        jsonfile.write_text(folder / REPORT_FILE, report.write(entry, verdict, script))
        StoredVerdict(explanation=verdict.explanation).save(folder / VERDICT_FILE)
        if reproducer.case:
            reproducer.case.save(folder / CASE_FILE)
        return entry


def id_of(found: LayerFinding) -> str:
    if stored := found.reproducer.stored:
        return stored.folder.name
    if finding := found.reproducer.finding:
        return finding.entry.matchers[0].id
    digest = hashlib.sha256(f"{_title(found)} {found.verdict.symptom}".encode()).hexdigest()[:6]
    return f"{'layer' if found.row else 'model'}-{found.verdict.name}-{digest}"


def _title(found: LayerFinding) -> str:
    place = f"{found.row.name} ({found.row.op})" if found.row else "the model"
    return f"{place}: {found.verdict.name}"
