"""Hands out batches and reductions, and keeps the record of a run."""

import math
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from quantfuzz import environment
from quantfuzz.campaign import tasks
from quantfuzz.campaign.display import Display
from quantfuzz.campaign.folder import SUMMARY_FILE, SUMMARY_FORMAT
from quantfuzz.campaign.ledger import Ledger
from quantfuzz.campaign.pool import Pool
from quantfuzz.campaign.tally import Tally
from quantfuzz.campaign.tasks import BATCH_SIZE, Batch, BatchResult, Outcome
from quantfuzz.corpus import CASE_FILE, Stored
from quantfuzz.errors import SetupError
from quantfuzz.generators import jsonfile
from quantfuzz.generators.case import Case
from quantfuzz.generators.domain import Domain
from quantfuzz.loading import Profile
from quantfuzz.settings import Settings
from quantfuzz.triage.failure import Failure
from quantfuzz.triage.finding import Finding
from quantfuzz.triage.investigate import unreduced
from quantfuzz.triage.matcher import Matcher

_SAVE_SECONDS = 5.0
_TICK_SECONDS = 0.5
_SAVED_HARNESS_ERRORS = 10
_MOST_FAILED_TASKS = 20  # past this, the workers cannot work at all
_FIRST_REVIEW = 4  # the batch at which frequent bugs are first looked for


@dataclass(frozen=True)
class Plan:
    settings: Settings
    profile: Profile
    domain: Domain
    seed: int
    cases: float  # or infinity
    seconds: float
    out: Path


@dataclass(frozen=True)
class _Pending:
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


class Campaign:
    def __init__(self, plan: Plan, known: Sequence[Stored], pool: Pool, display: Display) -> None:
        self.tally, self.ledger = Tally(), Ledger(plan.out, plan.profile.name, known)
        self.harness_errors = self._failed_tasks = 0
        self.interrupted = False
        self._plan, self._pool, self._display = plan, pool, display
        self._started = self._saved = time.time()
        self._deadline = self._started + plan.seconds
        self._batches = 0
        self._review_at = _FIRST_REVIEW
        self._frequent: list[Matcher] = []
        self._running: dict[Future[Any], Callable[[Future[Any]], None]] = {}
        self._waiting: list[_Pending] = []
        self._reducing: list[_Pending] = []

    def run(self, stop_requested: Callable[[], bool]) -> None:
        self.save()
        while not stop_requested():
            while len(self._running) < self._pool.jobs and (self._reduce() or self._explore()):
                pass
            if not self._running:
                return
            done, _ = wait(self._running, _TICK_SECONDS, FIRST_COMPLETED)
            if stop_requested():  # the signal may have ended workers too
                break
            for future in done:
                self._running.pop(future)(future)
            progress = max(self.tally.cases / self._plan.cases, self.seconds / self._plan.seconds)
            self._display.progress(self.tally, self.ledger.found, progress, len(self._reducing))
            if time.time() - self._saved > _SAVE_SECONDS:
                self.save()
        self.interrupted = True

    @property
    def seconds(self) -> float:
        return time.time() - self._started

    def keep_unreduced(self) -> None:
        """After an interruption: one finding for each kind of failure that was left."""
        pending = [*self._reducing, *self._waiting]
        left = [
            item for item in pending if not self.ledger.attribute(item.outcome, item.cpu_seconds)
        ]
        for item in {item.kind: item for item in reversed(left)}.values():
            self._add_unreduced(item, "The run was stopped before it was reduced.")

    def save(self) -> None:
        plan, self._saved = self._plan, time.time()
        summary = {
            "seed": plan.seed,
            "converter": plan.profile.name,
            "converter_version": plan.profile.declared.version,
            "target": plan.settings.target,
            "tolerance": plan.settings.tolerance,
            "seconds": round(self.seconds, 2),
            "interrupted": self.interrupted,
            "harness_errors": self.harness_errors,
            "findings": [bug.to_json() for bug in self.ledger.found],
            **self.tally.to_json(),
            "versions": environment.versions(),
            "cpu": environment.cpu(),
        }
        jsonfile.write(plan.out / SUMMARY_FILE, summary, SUMMARY_FORMAT)

    def _explore(self) -> bool:
        plan = self._plan
        left = plan.cases - self._batches * BATCH_SIZE
        out_of_time = self._batches and time.time() > self._deadline
        if left <= 0 or out_of_time or self._failed_tasks >= _MOST_FAILED_TASKS:
            return False
        if self._batches == self._review_at:
            # What is skipped changes only between finished batches, so that a seed repeats a run
            # whatever the number of workers. The gaps grow, and the waiting costs little.
            if self._running or self._waiting:
                return False
            self._frequent = self.ledger.frequent()
            self._review_at = math.ceil(1.5 * self._review_at)
        size = int(min(left, BATCH_SIZE))
        batch = Batch(
            plan.settings,
            plan.domain,
            plan.seed,
            self._batches,
            size,
            self._deadline,
            self._frequent,
        )
        self._running[self._pool.submit(tasks.run_batch, batch)] = self._explored
        self._batches += 1
        return True

    def _explored(self, future: Future[BatchResult]) -> None:
        if (result := self._result(future, None)) is None:
            return
        self.tally.skipped += result.skipped
        self.tally.cpu_seconds += result.cpu_seconds
        for outcome in result.outcomes:
            self.tally.add(outcome)
            self.ledger.note_try(outcome)
            if outcome.verdict.is_finding:
                self._waiting.append(_Pending(outcome, self.tally.cpu_seconds))
            elif outcome.verdict.name == "harness-error":
                self._harness_error(outcome.verdict.explanation, outcome.case)

    def _reduce(self) -> bool:
        """Failures of one kind take turns, as the first finding often explains the rest."""
        waiting = sorted(self._waiting, key=lambda item: item.outcome.index)
        self._waiting = [x for x in waiting if not self.ledger.attribute(x.outcome, x.cpu_seconds)]
        busy = {item.kind for item in self._reducing}
        for index, item in enumerate(self._waiting):
            if item.kind not in busy:
                self._reducing.append(self._waiting.pop(index))
                future = self._pool.submit(tasks.triage, self._plan.settings, item.failure)
                self._running[future] = partial(self._reduced, item)
                return True
        return False

    def _reduced(self, item: _Pending, future: Future[tuple[Finding, float, float]]) -> None:
        self._reducing = [other for other in self._reducing if other is not item]
        if result := self._result(future, item.outcome.case):
            finding, spent, cpu_seconds = result
            self.tally.cpu_seconds += cpu_seconds
            self._add(item, finding, spent)
        else:
            self._add_unreduced(item, "Reducing it failed.")

    def _add_unreduced(self, item: _Pending, note: str) -> None:
        plan = self._plan
        self._add(item, unreduced(item.failure, plan.settings, plan.profile, note), 0)

    def _add(self, item: _Pending, finding: Finding, spent: float) -> None:
        if bug := self.ledger.add(finding, item.outcome.index, item.cpu_seconds, spent):
            self._display.finding(bug, self._plan.out)
        self.save()

    def _result(self, future: Future[Any], case: Case | None) -> Any:
        try:
            return future.result()
        except SetupError:
            raise
        except Exception as error:
            self._failed_tasks += 1
            self._harness_error("".join(traceback.format_exception(error)), case)
            return None

    def _harness_error(self, text: str, case: Case | None) -> None:
        self.harness_errors += 1
        if self.harness_errors <= _SAVED_HARNESS_ERRORS:
            folder = self._plan.out / "harness-errors" / str(self.harness_errors)
            folder.mkdir(parents=True, exist_ok=True)
            jsonfile.write_text(folder / "error.txt", text)
            if case:
                case.save(folder / CASE_FILE)
            self._display.harness_error(text, folder)
