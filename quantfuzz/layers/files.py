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
from quantfuzz.corpus import CASE_FILE, REPORT_FILE, REPRO_FILE, VERDICT_FILE, Entry, Stored
from quantfuzz.generators import jsonfile
from quantfuzz.generators.ops import OPS
from quantfuzz.job import ONNX_EXPORT
from quantfuzz.layers.outcome import LayerFinding
from quantfuzz.loading import Profile
from quantfuzz.triage import blame, report
from quantfuzz.triage.finding import Finding
from quantfuzz.triage.stored_verdict import StoredVerdict
from quantfuzz.verdict import Verdict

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
    arguments: Sequence[str]  # that repeat the check

    def store(self, found: LayerFinding) -> dict[str, Any]:
        """Writes the folder, and gives the entry."""
        reproducer, verdict, row = found.reproducer, found.verdict, found.row
        finding, case, notes = reproducer.finding, reproducer.case, list(reproducer.notes)
        if finding:
            entry, name = finding.entry, finding.entry.matchers[0].id
            notes = [*entry.notes, *notes]
            # It is known to us, but the user's model is wrong all the same.
            for stored in _matching(finding, corpus.open_bugs(corpus.BUNDLED, self.profile.name)):
                link = f", {stored.entry.link}" if stored.entry.link else ""
                notes.append(f"It matches the bundled entry {stored.folder.name}{link}.")
        else:
            title = f"{f'{row.name} ({row.op})' if row else 'the model'}: {verdict.name}"
            entry = Entry(title=title, component=self._component(verdict), notes=reproducer.notes)
            digest = hashlib.sha256(f"{title} {verdict.symptom}".encode()).hexdigest()[:6]
            name = f"{'layer' if row else 'model'}-{verdict.name}-{digest}"
        folder = self.out / FINDINGS_FOLDER / name
        shutil.rmtree(folder, ignore_errors=True)  # an earlier run's case may hold weights
        if finding:
            finding.write(folder)
        else:
            folder.mkdir(parents=True)
            script = _RERUN.format(arguments=list(self.arguments), folder=str(Path.cwd()))
            jsonfile.write_text(folder / REPRO_FILE, script)
            jsonfile.write_text(folder / REPORT_FILE, report.write(entry, verdict, script))
            StoredVerdict(explanation=verdict.explanation).save(folder / VERDICT_FILE)
            if case:
                case.save(folder / CASE_FILE)
        traced = [op for op in re.split(r"\+|_(?=relu)", row.op) if op in OPS] if row else []
        return {
            "id": name,
            "title": entry.title,
            "verdict": verdict.name,
            "component": entry.component,
            "stage": verdict.stage,
            "layer": row and row.name,
            "ops": case.graph.ops if case else traced,
            "nodes": sum(node.op != "quantize" for node in case.graph.nodes) if case else 0,
            "first_case": 0,
            "hits": 1,
            "known": bool(finding and _matching(finding, self.known)),
            "path": f"{FINDINGS_FOLDER}/{name}",
            "notes": notes,
            "reduced": finding is not None,
            "weights": reproducer.weights,
        }

    def _component(self, verdict: Verdict) -> str:
        """With no case to try on other converters, the stage alone decides."""
        of_pytorch = {"reference-bug": "pytorch-kernel", "roundtrip-changed": "pytorch-serializer"}
        if verdict.stage == ONNX_EXPORT:
            return blame.ONNX_EXPORTER
        built_in = self.profile.built_in
        return of_pytorch.get(verdict.name, built_in.component if built_in else self.profile.name)


def _matching(finding: Finding, entries: Sequence[Stored]) -> list[Stored]:
    features, verdict = finding.features, finding.failure.verdict
    return [x for x in entries if any(m.matches(features, verdict) for m in x.entry.matchers)]
