"""All that a run has learned, and its folder. Whenever it is killed, the folder is whole."""

import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from quantfuzz import environment
from quantfuzz.campaign.display import Display
from quantfuzz.campaign.folder import SUMMARY_FILE, SUMMARY_FORMAT
from quantfuzz.campaign.ledger import Ledger
from quantfuzz.campaign.plan import Plan
from quantfuzz.campaign.state import State, pending_file
from quantfuzz.campaign.tasks import BatchResult, Outcome
from quantfuzz.corpus import CASE_FILE, Stored
from quantfuzz.generators import jsonfile
from quantfuzz.generators.case import Case
from quantfuzz.triage.failure import Failure
from quantfuzz.triage.finding import Finding
from quantfuzz.triage.investigate import unreduced
from quantfuzz.triage.traits import Features
from quantfuzz.verdict import Verdict

_SAVE_SECONDS = 2.0
_SAVED_HARNESS_ERRORS = 10


@dataclass(frozen=True, eq=False)
class Pending:
    """A failure that no bug explains yet."""

    outcome: Outcome
    cpu_seconds: float  # of the run, when it was seen

    @property
    def failure(self) -> Failure:
        assert self.outcome.case is not None
        return Failure(self.outcome.case, self.outcome.verdict)

    @property
    def kind(self) -> tuple[str, ...]:
        verdict = self.outcome.verdict
        return verdict.name, verdict.stage, verdict.symptom


class Record:
    def __init__(self, plan: Plan, state: State, known: Sequence[Stored], display: Display) -> None:
        self.state, self.tally = state, state.tally
        self.finished = self.interrupted = False
        self.pending: list[Pending] = []
        self._plan, self._display = plan, display
        self._saved = time.monotonic()
        self._started = self._saved - state.seconds
        self._own_cpu_seconds = time.process_time()
        self._machine = {"versions": environment.versions(), "cpu": environment.cpu()}
        self.ledger = Ledger(plan.out, plan.profile.name, known, lambda: self.seconds)
        self.ledger.restore(state.ledger)
        self.ledger.obsolete.update(state.provisional)
        state.provisional = []

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def add_batch(self, result: BatchResult) -> None:
        self.tally.skipped += result.skipped
        self.tally.cpu_seconds += result.cpu_seconds
        self.tally.spent.update(result.spent)
        for outcome in result.outcomes:
            self.tally.add(outcome)
            self.state.coverage.add(outcome.covered, outcome.verdict.name == "pass")
            self.ledger.note_try(outcome)
            if outcome.verdict.is_finding:
                self._add_failure(outcome, self.tally.cpu_seconds)
            elif outcome.verdict.name == "harness-error":
                self.harness_error(outcome.verdict.explanation, outcome.case)

    def _add_failure(self, outcome: Outcome, cpu_seconds: float) -> None:
        self.pending.append(Pending(outcome, cpu_seconds))
        self.state.pending[outcome.index] = cpu_seconds

    def _settle(self, item: Pending) -> None:
        self.pending.remove(item)
        del self.state.pending[item.outcome.index]

    def unfinished_failures(self) -> Iterator[tuple[int, Case]]:
        """Those of the run that this one resumes. Each has to be checked again, and restored."""
        for index in self.state.pending:
            yield index, Case.load(pending_file(self._plan.out, index))

    def restore_failure(
        self, index: int, case: Case, result: tuple[Verdict, Features] | None
    ) -> None:
        cpu_seconds = self.state.pending.pop(index)
        if result and result[0].is_finding:
            self._add_failure(Outcome(index, *result, case), cpu_seconds)

    def unexplained(self, but: Sequence[Pending] = ()) -> list[Pending]:
        """The failures, oldest first, that are left when known bugs have claimed theirs."""
        self.pending.sort(key=lambda item: item.outcome.index)
        for item in list(self.pending):
            if item not in but and self.ledger.attribute(item.outcome, item.cpu_seconds):
                self._settle(item)
        return [item for item in self.pending if item not in but]

    def unreduced(self, item: Pending, note: str) -> Finding:
        return unreduced(item.failure, self._plan.settings, self._plan.profile, note)

    def add_finding(self, item: Pending, finding: Finding, spent: float) -> None:
        if bug := self.ledger.add(finding, item.outcome.index, item.cpu_seconds, spent):
            self._display.finding(bug, self._plan.out)
        self._settle(item)

    def harness_error(self, text: str, case: Case | None) -> None:
        self.state.harness_errors += 1
        if self.state.harness_errors <= _SAVED_HARNESS_ERRORS:
            folder = self._plan.out / "harness-errors" / str(self.state.harness_errors)
            folder.mkdir(parents=True, exist_ok=True)
            jsonfile.write_text(folder / "error.txt", text)
            if case:
                case.save(folder / CASE_FILE)
            self._display.harness_error(text, folder)

    def close(self) -> None:
        """Show one finding for each kind of failure that is left. `--resume` replaces those."""
        left = self.unexplained()
        self.save()
        before = {bug.path for bug in self.ledger.found}
        for item in {item.kind: item for item in reversed(left)}.values():
            finding = self.unreduced(item, "The run was stopped before it was reduced.")
            if bug := self.ledger.add(finding, item.outcome.index, item.cpu_seconds, 0):
                self._display.finding(bug, self._plan.out)
        if left:
            self.state.provisional = sorted({bug.path for bug in self.ledger.found} - before)
            self.state.save(self._plan.out)
            self._write_summary()

    def save_if_due(self) -> None:
        if time.monotonic() - self._saved > _SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        """A file is written before, and removed after, the files that name it."""
        out, state = self._plan.out, self.state
        for item in self.pending:
            if not (file := pending_file(out, item.outcome.index)).exists():
                file.parent.mkdir(exist_ok=True)
                item.failure.case.save(file)
        before, self._own_cpu_seconds = self._own_cpu_seconds, time.process_time()
        self.tally.cpu_seconds += self._own_cpu_seconds - before
        state.seconds, state.ledger = self.seconds, self.ledger.records()
        state.save(out)
        self._write_summary()
        for path in self.ledger.obsolete - {bug.path for bug in self.ledger.found}:
            shutil.rmtree(out / path, ignore_errors=True)
        self.ledger.obsolete.clear()
        if self._plan.coverage_file:
            (state.earlier_coverage + state.coverage).save(self._plan.coverage_file)
        self._saved = time.monotonic()

    def _write_summary(self) -> None:
        plan, state = self._plan, self.state
        summary = {
            "command": "run",
            "seed": plan.seed,
            "shard": plan.shard,
            "converter": plan.profile.name,
            "converter_reference": plan.settings.converter,
            "converter_version": plan.profile.declared.version,
            "target": plan.settings.target,
            "tolerance": plan.settings.tolerance,
            "started": state.started,
            "seconds": round(self.seconds, 2),
            "finished": self.finished,
            "interrupted": self.interrupted,
            "harness_errors": state.harness_errors,
            "findings": [bug.to_json() for bug in self.ledger.found],
            **self.tally.to_json(),
            "coverage": state.coverage.to_json(plan.domain),
            **self._machine,
        }
        jsonfile.write(plan.out / SUMMARY_FILE, summary, SUMMARY_FORMAT)
