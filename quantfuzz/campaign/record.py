"""Collects a run's results and writes its folder, which stays whole if the run is killed."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from quantfuzz.campaign import display
from quantfuzz.campaign.ledger import Bug, Hits, Ledger
from quantfuzz.campaign.plan import Plan
from quantfuzz.campaign.state import Seen, State
from quantfuzz.campaign.tasks import BatchResult, Outcome
from quantfuzz.core.verdict import OF_THE_CONVERTER, ONE_STEP, VALUES
from quantfuzz.findings import folder
from quantfuzz.findings.corpus import Entry, Stored
from quantfuzz.findings.failure import Failure
from quantfuzz.findings.finding import Finding
from quantfuzz.findings.folder import CASE_FILE, FINDING_FILE
from quantfuzz.findings.matcher import Matcher
from quantfuzz.findings.traits import Features
from quantfuzz.generators import jsonfile
from quantfuzz.generators.case import Case
from quantfuzz.triage.settling import Settled

_SAVE_SECONDS = 2.0
_SAVED_HARNESS_ERRORS = 10


@dataclass(eq=False)
class Pending:
    """A failure that no bug explains yet."""

    outcome: Outcome
    failure: Failure  # the outcome's, less the triggers of known bugs that it does not need
    features: Features  # of `failure`, which may be that of another bug in the same case
    tried: set[Matcher] = field(default_factory=set)  # and found not to explain it
    repeats: bool = True
    is_busy: bool = False

    @property
    def kind(self) -> tuple[str, str]:
        verdict = self.outcome.verdict
        return verdict.name, VALUES if verdict.symptom == ONE_STEP else verdict.symptom


class Record:
    def __init__(self, plan: Plan, state: State, known: Sequence[Stored]) -> None:
        self.plan, self.state, self.tally, self.out = plan, state, state.tally, plan.settings.out
        self.finished = self.interrupted = False
        self.pending: list[Pending] = []  # the oldest first
        self.ledger = Ledger(self.out, plan.backend, known, state.ledger)
        self._saved = time.monotonic()
        self._started = self._saved - state.seconds
        self._own_cpu_seconds = time.process_time()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def add_batch(self, result: BatchResult) -> None:
        self.tally.skipped += result.skipped
        self.tally.cpu_seconds += result.cpu_seconds
        self.tally.spent.update(result.spent)
        for outcome in result.outcomes:
            self.tally.add(outcome)
            self.state.coverage.add(outcome.features.ops, outcome.covered)
            self.state.schedule.read |= outcome.verdict.read
            self.ledger.note_try(outcome)
            if outcome.verdict.is_finding:
                self.state.pending[outcome.index] = self.tally.cpu_seconds
                self.state.verdicts[outcome.index] = Seen.of(outcome.verdict)
                self.add_failure(outcome)
            elif outcome.verdict.name == "harness-error":
                self.harness_error(outcome.verdict.explanation, outcome.case)

    def add_failure(self, outcome: Outcome, repeats: bool = True) -> None:
        assert outcome.case is not None
        failure = Failure(outcome.case, outcome.verdict)
        self.pending.append(Pending(outcome, failure, outcome.features, repeats=repeats))
        self.pending.sort(key=lambda item: item.outcome.index)

    def untried(self, item: Pending) -> dict[Matcher, Bug]:
        """No experiment can show what explains a converter's failure that does not repeat."""
        can_tell = item.repeats or item.outcome.verdict.name not in OF_THE_CONVERTER
        matching = self.ledger.matching(item.features, item.failure.verdict) if can_tell else {}
        return {matcher: bug for matcher, bug in matching.items() if matcher not in item.tried}

    def unreduced_like(self, item: Pending) -> Bug | None:
        alike = (x for x in self.ledger.found if x.seen.likeness == item.failure.likeness)
        return next((bug for bug in alike if bug.is_new), None)

    def settle(self, item: Pending, settled: Settled) -> None:
        """Count the failure as a hit of a bug, which may be a new one."""
        finding, ledger = settled.finding, self.ledger
        printed = self._provisional_of(item)
        if settled.bug:
            ledger.hit(bug := ledger.bugs[settled.bug], self._hit_of(item))
            if finding:
                ledger.add_form(bug, finding)
            if printed:
                entry = Entry.load(file := self.out / printed / FINDING_FILE)
                entry.replace(notes=[f"It was later shown to be {bug.path}."]).save(file)
        elif finding:
            bug = self._add(item, finding, printed.partition("/")[2] if printed else finding.id)
            bug.seen.reduction_cpu_seconds = settled.spent
        self.state.provisional = [path for path in self.state.provisional if path != printed]
        self.pending.remove(item)
        del self.state.pending[item.outcome.index]
        self.state.verdicts.pop(item.outcome.index, None)

    def unreduced(self, item: Pending, note: str) -> Finding:
        return Finding.unreduced(item.failure, [note], self.plan.settings, self.plan.backend)

    def _add(self, item: Pending, finding: Finding, name: str) -> Bug:
        bug = self.ledger.add(finding, self._hit_of(item), name)
        bug.seen.likeness = "" if finding.entry.matchers else item.failure.likeness
        matching = self.ledger.matching(item.features, item.failure.verdict)
        resembled = {x.seen.id for x in matching.values() if not x.is_new}
        if resembled and not finding.entry.matchers:
            note = f"It resembles the known bug {min(resembled)}, but was not shown to be that one."
            bug.entry = bug.entry.replace(notes=(*bug.entry.notes, note))
            bug.entry.save(bug.source / FINDING_FILE)
        display.show_finding(bug, finding.failure.verdict, self.ledger.fails(bug))
        return bug

    def _hit_of(self, item: Pending) -> Hits:
        index, verdict = item.outcome.index, item.outcome.verdict
        hit = Hits(id="", verdict=verdict.name, stage=verdict.stage, hits=1, first_case=index)
        hit.first_seconds, hit.first_cpu_seconds = self.seconds, self.state.pending[index]
        return hit

    def _provisional_of(self, item: Pending) -> str | None:
        """The folder that an interrupted run printed for it. That stays."""
        paths = (x for x in self.state.provisional if (self.out / x / FINDING_FILE).exists())
        return next(
            (x for x in paths if Case.load(self.out / x / CASE_FILE) == item.outcome.case), None
        )

    def harness_error(self, text: str, case: Case | None) -> None:
        self.state.harness_errors += 1
        if self.state.harness_errors <= _SAVED_HARNESS_ERRORS:
            place = self.out / "harness-errors" / str(self.state.harness_errors)
            place.mkdir(parents=True, exist_ok=True)
            jsonfile.write_text(place / "error.txt", text)
            if case:
                case.save(place / CASE_FILE)
            display.show_harness_error(text, place)

    def close(self) -> None:
        """Show a finding for each kind of failure that is left. `--resume` reduces those."""
        self.save()
        printed = {item: path for item in self.pending if (path := self._provisional_of(item))}
        left = {item.kind: item for item in reversed(self.pending) if not self.untried(item)}
        kinds = {item.kind for item in printed}
        for item in [*printed, *(item for kind, item in left.items() if kind not in kinds)]:
            item.failure = Failure(item.outcome.case or item.failure.case, item.outcome.verdict)
            item.features = item.outcome.features
            finding = self.unreduced(item, "The run was stopped before it was reduced.")
            bug = self._add(item, finding, printed.get(item, "").partition("/")[2] or finding.id)
            self.state.provisional = sorted({*self.state.provisional, bug.path})
        self._write()  # with the ledger as it was, since those failures are still pending

    def save_if_due(self) -> None:
        if time.monotonic() - self._saved > _SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        before, self._own_cpu_seconds = self._own_cpu_seconds, time.process_time()
        self.tally.cpu_seconds += self._own_cpu_seconds - before
        self.state.seconds = self.seconds
        self.state.ledger = self.ledger.records().model_copy(deep=True)
        self._write()
        if file := self.plan.settings.coverage:
            (self.state.earlier_coverage + self.state.coverage).save(file)
        self._saved = time.monotonic()

    def _write(self) -> None:
        plan, state = self.plan, self.state
        if plan.command == "run":
            state.save(self.out, {item.outcome.index: item.outcome.case for item in self.pending})
        summary = {
            "started": state.started,
            "seconds": round(self.seconds, 2),
            "finished": self.finished,
            "interrupted": self.interrupted,
            "harness_errors": state.harness_errors,
            "unsettled": len(state.pending),
            "findings": [self.ledger.to_json(bug) for bug in self.ledger.found],
            **self.tally.to_json(),
            "coverage": state.coverage.to_json(plan.domain),
        }
        folder.write_summary("run", plan.settings, plan.backend, summary)
