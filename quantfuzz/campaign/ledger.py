"""The bugs that a run knows of, each once, with their hits and their folders."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from quantfuzz.campaign.tasks import Outcome
from quantfuzz.core.backend import Backend
from quantfuzz.core.verdict import OF_PYTORCH, Verdict
from quantfuzz.findings import corpus
from quantfuzz.findings.corpus import Entry, Stored
from quantfuzz.findings.finding import Finding, fails_the_converter, listed
from quantfuzz.findings.folder import FINDING_FILE, FINDINGS_FOLDER
from quantfuzz.findings.matcher import Matcher
from quantfuzz.findings.traits import Features
from quantfuzz.triage.known import Confirmed, Known

# A matcher is frequent once this many cases had what it asks for, and half of them failed.
_ENOUGH_TRIES = 3
# For a bug of PyTorch's it takes less, since such a failure says nothing of the converter.
_ENOUGH_SIGHTINGS, _TRIES_FOR_A_SIGHTING = 2, 8


def _is_frequent(matcher: Matcher, hits: int, failures: int, tries: int) -> bool:
    if matcher.verdict in OF_PYTORCH:
        return hits >= _ENOUGH_SIGHTINGS and _TRIES_FOR_A_SIGHTING * failures >= max(tries, 1)
    return hits > 0 and tries >= _ENOUGH_TRIES and 2 * failures >= tries


class Hits(BaseModel):
    id: str
    verdict: str = ""
    stage: str = ""
    likeness: str = ""  # of a finding that is not reduced
    forms: list[str] = []  # the titles of its other forms
    hits: int = 0
    first_case: int = 0
    first_seconds: float = 0.0
    first_cpu_seconds: float = 0.0
    reduction_cpu_seconds: float = 0.0


class Records(BaseModel):
    """A ledger, less what its findings' folders hold."""

    bugs: list[Hits] = []
    tries: list[tuple[Matcher, list[int]]] = []  # failures, and cases that had its conditions
    confirmed: Confirmed = {}


@dataclass
class Bug:
    seen: Hits
    entry: Entry
    source: Path  # its folder in a corpus, or in the run's if it is new
    is_new: bool

    @property
    def path(self) -> str:
        return f"{FINDINGS_FOLDER}/{self.seen.id}"

    @cached_property
    def known(self) -> Known:
        return Known.of(Stored(self.source, self.entry), self.is_new)


class Ledger:
    def __init__(
        self, out: Path, backend: Backend, known: Sequence[Stored], records: Records
    ) -> None:
        self._out, self._backend, self._tries = out, backend, dict(records.tries)
        self.confirmed: Confirmed = {name: x for name, x in records.confirmed.items() if not x}
        self.bugs = {
            x.folder.name: Bug(Hits(id=x.folder.name), x.entry, x.folder, False) for x in known
        }
        of_corpora = {matcher for _, matcher in self._matchers()}  # others count from a review on
        for seen in records.bugs:
            self._restore(seen)
        counted = (m for _, m in self._matchers() if m in self._tries or m in of_corpora)
        self._tries = {matcher: self._tries.get(matcher, [0, 0]) for matcher in counted}

    def _restore(self, seen: Hits) -> None:
        """A finding that has been accepted since, under any name, is now known."""
        if not (file := self._out / FINDINGS_FOLDER / seen.id / FINDING_FILE).exists():
            return  # the user has removed it
        entry = Entry.load(file)
        takers = (x for x, m in self._matchers() if any(map(m.covers, entry.matchers[:1])))
        taker = next(
            (x for x in takers if not x.is_new and self.confirmed.get(x.seen.id, True)), None
        )
        bug = self.bugs.get(seen.id) or taker or Bug(seen, entry, file.parent, True)
        if bug.seen.id == seen.id:
            bug.seen, self.bugs[seen.id] = seen, bug
        else:
            self.hit(bug, seen)

    @property
    def found(self) -> list[Bug]:
        return sorted(
            (x for x in self.bugs.values() if x.seen.hits), key=lambda x: x.seen.first_case
        )

    def records(self) -> Records:
        bugs, tries = [bug.seen for bug in self.found], list(self._tries.items())
        return Records(bugs=bugs, tries=tries, confirmed=self.confirmed)

    def fails(self, bug: Bug) -> bool:
        return bug.is_new and fails_the_converter(bug.seen.verdict, bug.entry, self._backend)

    def to_json(self, bug: Bug) -> dict[str, Any]:
        counts = bug.seen.model_dump(exclude={"likeness"})
        counts = {key: round(x, 2) if isinstance(x, float) else x for key, x in counts.items()}
        flags = {"known": not bug.is_new, "fails": self.fails(bug)}
        return {**listed(bug.seen.id, bug.entry, bug.known.case), **counts, **flags}

    def matching(self, features: Features, verdict: Verdict) -> dict[Matcher, Bug]:
        failure = features, verdict, self._backend.name
        # One that has changed is kept, since it casts doubt on the others that match.
        bugs = (x for name, x in self.bugs.items() if self.confirmed.get(name, True) is not None)
        return {matcher: bug for bug in bugs for matcher in bug.entry.matching(*failure)}

    def hit(self, bug: Bug, more: Hits) -> None:
        seen = bug.seen
        if not (seen.hits or bug.is_new):
            corpus.copy_files(bug.source, bug.entry, self._out / bug.path, FINDING_FILE)
        if not seen.hits or more.first_case < seen.first_case:
            seen.first_case, seen.first_seconds = more.first_case, more.first_seconds
            seen.first_cpu_seconds = more.first_cpu_seconds
        seen.verdict, seen.stage = seen.verdict or more.verdict, seen.stage or more.stage
        seen.hits += more.hits

    def add(self, finding: Finding, first: Hits, name: str) -> Bug:
        """A known bug may have that name, and yet not be this one."""
        names = (name + f"-{number}" * (number > 1) for number in count(1))
        name, verdict = next(x for x in names if x not in self.bugs), finding.failure.verdict
        seen = first.model_copy(
            update={"id": name, "verdict": verdict.name, "stage": verdict.stage}
        )
        bug = self.bugs[name] = Bug(seen, finding.entry, self._out / FINDINGS_FOLDER / name, True)
        finding.write(bug.source)
        return bug

    def add_form(self, bug: Bug, form: Finding) -> None:
        bug.entry = bug.entry.with_matchers(form.entry.matchers)
        if bug.is_new and form.entry.title not in (bug.entry.title, *bug.seen.forms):
            bug.seen.forms.append(form.entry.title)
            bug.entry = form.write_as_form(bug.source, bug.entry)
        bug.entry.save(self._out / bug.path / FINDING_FILE)
        del bug.known

    def note_try(self, outcome: Outcome) -> None:
        for matcher, tries in self._tries.items():
            if outcome.verdict.name != "unsupported" and matcher.expects(outcome.features):
                tries[0] += outcome.verdict.name == matcher.verdict
                tries[1] += 1

    def frequent(self) -> list[Matcher]:
        """A new bug's tries count from here on, not from whenever its reduction happened to end."""
        self._tries = {m: self._tries.get(m, [0, 0]) for _, m in self._matchers()}
        frequent = (
            m for bug, m in self._matchers() if _is_frequent(m, bug.seen.hits, *self._tries[m])
        )
        return list(dict.fromkeys(frequent))

    def _matchers(self) -> Iterator[tuple[Bug, Matcher]]:
        for bug in self.bugs.values():
            yield from ((bug, m) for m in bug.entry.matchers if m.applies_to(self._backend.name))
