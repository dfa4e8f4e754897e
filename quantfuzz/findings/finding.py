"""A Finding: a failure with its entry, its reproducer and its report, and whose bug it is."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from quantfuzz.core import environment, markup, text
from quantfuzz.core.backend import Backend, BuiltIn
from quantfuzz.core.settings import Settings
from quantfuzz.core.verdict import OF_THE_CONVERTER, Verdict
from quantfuzz.findings import repro, writeup
from quantfuzz.findings.corpus import EXPORTER, Entry
from quantfuzz.findings.failure import Failure
from quantfuzz.findings.folder import (
    CASE_FILE,
    FINDING_FILE,
    FINDINGS_FOLDER,
    FORMS_FOLDER,
    REPORT_FILE,
    REPRO_FILE,
    VERDICT_FILE,
    clear_finding,
)
from quantfuzz.findings.matcher import MAX_MATCHED_NODES, Matcher
from quantfuzz.findings.stored_verdict import StoredVerdict
from quantfuzz.generators import jsonfile
from quantfuzz.generators.case import Case

_EFFECTS = {
    "values": "wrong values",
    "one-step": "values one step off",
    "shape": "a wrong shape",
    "dtype": "a wrong dtype",
    "count": "a wrong number of outputs",
    "type": "a result that is no list of arrays",
}


@dataclass(frozen=True)
class Finding:
    entry: Entry  # what `accept` puts in a corpus; it has a matcher only if it was fully reduced
    failure: Failure
    texts: Mapping[str, str]  # repro.py and report.md
    stored_verdict: StoredVerdict

    @staticmethod
    def of(
        failure: Failure,
        shown: Failure,
        matcher: Matcher | None,
        needs: Sequence[str],
        notes: Sequence[str],
        settings: Settings,
        backend: Backend,
    ) -> "Finding":
        """`shown` is the same failure at its shortest, for repro.py."""
        verdict, converts = failure.verdict, failure.needs_converter
        component = component_of(verdict, backend, needs)
        is_pytorchs = Entry(title="", component=component).is_pytorchs
        package = "torch" if is_pytorchs else backend.package_of(component)
        version = package and environment.version(package)
        entry = Entry(
            title=_title(failure, matcher),
            component=component,
            converter=backend.name if converts else None,
            converter_version=backend.version if converts else None,
            tolerance=settings.tolerance,
            target=verdict.target if converts else "cpu",
            versions={package: f">={version.partition('+')[0]}"} if package and version else {},
            notes=tuple(notes),
            matchers=(matcher,) if matcher else (),
        )
        script = repro.write(entry, shown, settings, backend)
        texts = {REPRO_FILE: script, REPORT_FILE: writeup.write(entry, verdict, script)}
        return Finding(entry, failure, texts, StoredVerdict.of(failure.case, verdict))

    @staticmethod
    def unreduced(
        failure: Failure, notes: Sequence[str], settings: Settings, backend: Backend
    ) -> "Finding":
        shown, verdict = failure, failure.verdict
        if not (verdict.stage == "run" and verdict.died):  # then nobody knows which input it was
            case, sample = failure.case.on_one_sample(verdict.sample)
            shown = Failure(case, replace(verdict, sample=sample))
        return Finding.of(failure, shown, None, (), notes, settings, backend)

    @property
    def id(self) -> str:
        if self.entry.matchers:
            return self.entry.matchers[0].id
        digest = hashlib.sha256(self.failure.likeness.encode()).hexdigest()[:6]
        return "-".join(
            [*(x.op for x in self.failure.suspects[-1:]), self.failure.verdict.name, digest]
        )

    def write(self, folder: Path) -> None:
        """Each file is whole or absent, and a folder that has its finding.json has the rest."""
        folder.mkdir(parents=True, exist_ok=True)
        clear_finding(folder)  # an earlier run's, which may be about another case
        self.failure.case.save(folder / CASE_FILE)
        self.stored_verdict.save(folder / VERDICT_FILE)
        for name, content in self.texts.items():
            jsonfile.write_text(folder / name, content)
        self.entry.save(folder / FINDING_FILE)

    def write_as_form(self, folder: Path, entry: Entry) -> Entry:
        """Into the folder of the finding that it is a form of. Gives that one's new entry."""
        (folder / FORMS_FOLDER).mkdir(exist_ok=True)
        name = f"{FORMS_FOLDER}/{self.id}"
        self.failure.case.save(folder / f"{name}.json")
        jsonfile.write_text(folder / f"{name}.py", self.texts[REPRO_FILE])
        note, report = f"It also shows as {self.entry.title} ({name}.py).", folder / REPORT_FILE
        jsonfile.write_text(report, f"{report.read_text('utf-8')}\n{markup.inline(note)}\n")
        return entry.replace(notes=(*entry.notes, note))


def fails_the_converter(verdict: str, entry: Entry, backend: Backend) -> bool:
    """The exporter is a part of a built-in route under test, but not of a user's converter."""
    is_its_own = entry.component != EXPORTER or isinstance(backend, BuiltIn)
    return verdict in OF_THE_CONVERTER and is_its_own


def listed(name: str, entry: Entry, case: Case | None) -> dict[str, Any]:
    """What a summary says of any finding."""
    return {
        "id": name,
        "title": entry.title,
        "component": entry.component,
        "ops": case.graph.ops if case else [],
        "nodes": sum(node.op != "quantize" for node in case.graph.nodes) if case else 0,
        "path": f"{FINDINGS_FOLDER}/{name}",
        "notes": list(entry.notes),
    }


def component_of(verdict: Verdict, backend: Backend, needs: Sequence[str] = ()) -> str:
    if verdict.name == "roundtrip-changed":
        return "pytorch-serializer"
    if verdict.name == "reference-bug":
        return "pytorch-quantizer" if verdict.stage == "quantize" else "pytorch-kernel"
    return EXPORTER if verdict.blames_exporter else backend.component(verdict, needs)


def _title(failure: Failure, matcher: Matcher | None) -> str:
    verdict = failure.verdict
    kind = verdict.symptom.partition(" in ")[0]
    effect = _EFFECTS.get(verdict.symptom, f"{kind} in stage {verdict.stage}")
    if matcher is None:
        ops = list(dict.fromkeys(node.op for node in failure.suspects))
        return f"{text.first_few(ops, MAX_MATCHED_NODES) or 'an input'} (unreduced): {effect}"
    plain = [x for x in matcher.when if x != "float_input" or "quantize" not in matcher.ops]
    conditions = f" with {', '.join(plain)}" if plain else ""
    flows = "".join(f" ({flow})" for flow in matcher.flows)
    return f"{' then '.join(matcher.ops) or 'any op'}{conditions}{flows}: {effect}"
