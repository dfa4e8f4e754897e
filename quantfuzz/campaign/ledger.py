"""The bugs that a run knows of, each once, with their hits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from quantfuzz import corpus
from quantfuzz.campaign.tasks import Outcome
from quantfuzz.corpus import Entry, Stored
from quantfuzz.generators.case import Case
from quantfuzz.triage.finding import Finding
from quantfuzz.triage.matcher import Matcher
from quantfuzz.triage.traits import Features
from quantfuzz.verdict import OF_THE_CONVERTER, Verdict

FINDINGS_FOLDER = "findings"

# A matcher is frequent once this many cases had what it asks for, and half of them failed.
_ENOUGH_TRIES = 3


@dataclass
class Bug:
    id: str
    entry: Entry
    stored: Stored | None = None  # if it is known
    finding: Finding | None = None  # if it is new
    case: Case | None = None
    matcher: Matcher | None = None  # the one that matched first
    hits: int = 0
    first_case: int = 0
    first_seconds: float = 0.0
    first_cpu_seconds: float = 0.0
    reduction_cpu_seconds: float = 0.0

    def count(self, hits: int, first_case: int, seconds: float, cpu_seconds: float) -> None:
        firsts = (first_case, seconds, cpu_seconds)
        if not self.hits or first_case < self.first_case:
            self.first_case, self.first_seconds, self.first_cpu_seconds = firsts
        self.hits += hits

    @property
    def fails_the_converter(self) -> bool:
        return self.entry.matchers[0].verdict in OF_THE_CONVERTER

    @property
    def path(self) -> str:
        return f"{FINDINGS_FOLDER}/{self.id}"

    def is_a_form_of(self, later: "Bug") -> bool:
        """An earlier finding may be the same bug, reduced less well."""
        if self.finding is None or self.matcher is None or later.matcher is None:
            return False
        same = later.matcher.matches(self.finding.features, self.finding.failure.verdict)
        kin = self.entry.component == later.entry.component and later.matcher.is_kin_of(
            self.matcher
        )
        return same or kin

    def to_json(self) -> dict[str, Any]:
        assert self.case is not None
        assert self.matcher is not None
        nodes = [node for node in self.case.graph.nodes if node.op != "quantize"]
        return {
            "id": self.id,
            "title": self.entry.title,
            "verdict": self.matcher.verdict,
            "component": self.entry.component,
            "stage": self.matcher.stage,
            "ops": self.case.graph.ops,
            "nodes": len(nodes),
            "first_case": self.first_case,
            "hits": self.hits,
            "known": self.stored is not None,
            "path": self.path,
            "notes": list(self.entry.notes),
            "first_seconds": round(self.first_seconds, 2),
            "first_cpu_seconds": round(self.first_cpu_seconds, 2),
            "reduction_cpu_seconds": round(self.reduction_cpu_seconds, 2),
        }


@dataclass
class _Counts:
    id: str
    matcher: Matcher
    hits: int
    first_case: int
    first_seconds: float
    first_cpu_seconds: float
    reduction_cpu_seconds: float


@dataclass
class Records:
    """A ledger, less what its findings' folders hold."""

    bugs: list[_Counts] = field(default_factory=list)
    tries: list[tuple[Matcher, list[int]]] = field(default_factory=list)


class Ledger:
    def __init__(
        self, out: Path, converter: str, known: Sequence[Stored], clock: Callable[[], float] = float
    ) -> None:
        self.obsolete: set[str] = set()  # folders to remove, once no saved file names them
        self._out, self._converter, self._clock = out, converter, clock
        self._bugs = [Bug(stored.folder.name, stored.entry, stored) for stored in known]
        # Failures, and cases that had its conditions.
        self._tries = {matcher: [0, 0] for _, matcher in self._matchers()}

    @property
    def found(self) -> list[Bug]:
        return sorted((bug for bug in self._bugs if bug.hits), key=lambda bug: bug.first_case)

    def records(self) -> Records:
        names = [item.name for item in fields(_Counts)]
        bugs = [_Counts(*(getattr(bug, name) for name in names)) for bug in self.found]
        return Records(bugs, list(self._tries.items()))

    def restore(self, records: Records) -> None:
        """A finding that has been accepted since is now known."""
        self._tries.update(records.tries)
        for counts in records.bugs:
            folder = self._out / FINDINGS_FOLDER / counts.id
            if not (folder / corpus.FINDING_FILE).exists():
                continue  # the user has removed it
            bug = next((bug for bug in self._bugs if bug.id == counts.id), None)
            if bug is None:
                self._bugs.append(bug := Bug(counts.id, Entry.load(folder / corpus.FINDING_FILE)))
            vars(bug).update(vars(counts), case=Case.load(folder / corpus.CASE_FILE))

    def attribute(self, outcome: Outcome, cpu_seconds: float) -> bool:
        """Count the failure as a hit, if a bug explains it."""
        matching = self._matching(outcome.features, outcome.verdict)
        if matching:
            self._hit(*matching, outcome.index, cpu_seconds)
        return matching is not None

    def add(self, finding: Finding, index: int, cpu_seconds: float, spent: float) -> Bug | None:
        """Returns the bug, if it is a new one."""
        [matcher] = finding.entry.matchers
        if matching := self._matching(finding.features, finding.failure.verdict):
            self._hit(*matching, index, cpu_seconds)
            return None
        for bug, kin in self._matchers():
            if bug.entry.component == finding.entry.component and kin.is_kin_of(matcher):
                self._hit(bug, kin, index, cpu_seconds)
                self._extend(bug, [matcher])
                return None
        bug = Bug(matcher.id, finding.entry, None, finding, finding.failure.case, matcher)
        bug.count(1, index, self._clock(), cpu_seconds)
        bug.reduction_cpu_seconds = spent
        finding.write(self._out / bug.path)
        earlier = [other for other in self._bugs if other.is_a_form_of(bug)]
        for other in earlier:
            bug.count(other.hits, other.first_case, other.first_seconds, other.first_cpu_seconds)
            self._extend(bug, other.entry.matchers)
            self._bugs.remove(other)
            self.obsolete.add(other.path)
        self._bugs.append(bug)
        return None if earlier else bug

    def _extend(self, bug: Bug, matchers: Sequence[Matcher]) -> None:
        bug.entry = bug.entry.with_matchers(matchers)
        bug.entry.save(self._out / bug.path / corpus.FINDING_FILE)

    def note_try(self, outcome: Outcome) -> None:
        for matcher, tries in self._tries.items():
            if outcome.verdict.name != "unsupported" and matcher.expects(outcome.features):
                tries[0] += outcome.verdict.name == matcher.verdict
                tries[1] += 1

    def frequent(self) -> list[Matcher]:
        """A new bug's tries count from here on, not from whenever its reduction happened to end."""
        self._tries = {m: self._tries.get(m, [0, 0]) for _, m in self._matchers()}
        return [
            matcher
            for matcher, (failures, tries) in self._tries.items()
            if tries >= _ENOUGH_TRIES and 2 * failures >= tries
        ]

    def _matchers(self) -> Iterator[tuple[Bug, Matcher]]:
        for bug in self._bugs:
            yield from ((bug, m) for m in bug.entry.matchers if m.applies_to(self._converter))

    def _matching(self, features: Features, verdict: Verdict) -> tuple[Bug, Matcher] | None:
        """The bug whose conditions say the most about this failure."""
        pairs = [(bug, m) for bug, m in self._matchers() if m.matches(features, verdict)]
        return max(pairs, key=lambda pair: len(pair[1].when) + len(pair[1].ops), default=None)

    def _hit(self, bug: Bug, matcher: Matcher, index: int, cpu_seconds: float) -> None:
        if bug.stored and not bug.hits:
            bug.case, bug.matcher = bug.stored.case(), matcher
            folder = self._out / bug.path
            corpus.copy_files(bug.stored.folder, bug.entry, folder, corpus.FINDING_FILE)
        bug.count(1, index, self._clock(), cpu_seconds)
