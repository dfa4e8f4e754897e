"""Hands out batches and reductions."""

import math
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from quantfuzz.campaign import tasks
from quantfuzz.campaign.display import Display
from quantfuzz.campaign.plan import Plan
from quantfuzz.campaign.pool import Workers
from quantfuzz.campaign.record import Pending, Record
from quantfuzz.campaign.state import State
from quantfuzz.campaign.tasks import BATCH_SIZE, Batch, BatchResult
from quantfuzz.corpus import Stored
from quantfuzz.errors import SetupError
from quantfuzz.generators.case import Case
from quantfuzz.triage.finding import Finding

_TICK_SECONDS = 0.5
_MOST_FAILED_TASKS = 20  # past this, the workers cannot work at all
_ATTEMPTS = 3  # at a task whose workers die
MOST_NEW_FINDINGS = 200  # bounds the folder; a converter with more needs mending, not fuzzing


@dataclass(frozen=True)
class _Task:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    done: Callable[[Any], None]  # gets None if the task failed
    case: Case | None = None
    attempt: int = 1


class Campaign:
    def __init__(
        self, plan: Plan, state: State, known: Sequence[Stored], pool: Workers, display: Display
    ) -> None:
        self.record = Record(plan, state, known, display)
        self._plan, self._pool, self._display = plan, pool, display
        self._schedule = state.schedule
        self._left_open = dict(state.schedule.open)  # by the run that this one resumes
        self._failed_tasks = 0
        self._running: dict[Future[Any], _Task] = {}
        self._reducing: list[Pending] = []
        for index, case in self.record.unfinished_failures():
            done = partial(self.record.restore_failure, index, case)
            self._start(_Task(tasks.replay, (plan.settings, case), done, case))

    def run(self, stop_requested: Callable[[], bool]) -> None:
        record, plan = self.record, self._plan
        record.save()
        while not stop_requested():
            jobs = self._pool.jobs
            while len(self._running) < jobs and (self._reduce() or self._explore()):
                pass
            if not self._running:
                record.finished = True
                return
            done, _ = wait(self._running, _TICK_SECONDS, FIRST_COMPLETED)
            if stop_requested():  # the signal may have ended workers too
                break
            for future in done:
                self._finish(future)
            progress = max(record.tally.cases / plan.cases, record.seconds / plan.seconds)
            self._display.progress(record.tally, record.ledger.found, progress, len(self._reducing))
            record.save_if_due()
        record.interrupted = True

    def _start(self, task: _Task) -> None:
        self._running[self._pool.submit(task.function, *task.args)] = task

    def _finish(self, future: Future[Any]) -> None:
        task = self._running.pop(future)
        try:
            result = future.result()
        except SetupError:
            raise
        except CancelledError:
            raise SetupError("the scheduler dropped the work; carry on with --resume") from None
        except Exception as error:
            if isinstance(error, self._pool.lost) and task.attempt < _ATTEMPTS:
                self._start(replace(task, attempt=task.attempt + 1))
                return
            self._failed_tasks += 1
            self.record.harness_error("".join(traceback.format_exception(error)), task.case)
            result = None
        task.done(result)

    def _explore(self) -> bool:
        plan, schedule = self._plan, self._schedule
        seconds = plan.seconds - self.record.seconds
        new = sum(bug.stored is None for bug in self.record.ledger.found)
        spent = schedule.batches and seconds <= 0
        if spent or self._failed_tasks >= _MOST_FAILED_TASKS or new >= MOST_NEW_FINDINGS:
            return False
        if self._left_open:
            number, size = self._left_open.popitem()
        elif schedule.cases < plan.cases and self._reviewed():
            number, size = schedule.batches, int(min(plan.cases - schedule.cases, BATCH_SIZE))
            schedule.open[number] = size
            schedule.batches += 1
            schedule.cases += size
        else:
            return False
        assert schedule.decks is not None
        drawing = (plan.domain, schedule.decks, plan.stream, number, size)
        batch = Batch(plan.settings, *drawing, seconds, schedule.frequent)
        self._start(_Task(tasks.run_batch, (batch,), partial(self._explored, number)))
        return True

    def _reviewed(self) -> bool:
        """What is drawn and skipped changes only between finished batches.

        So a seed repeats a run whatever the number of workers. The gaps grow, and the waiting
        costs little.
        """
        plan, schedule, state = self._plan, self._schedule, self.record.state
        if schedule.batches == schedule.review_at:
            if self._running or self.record.pending:
                return False
            schedule.frequent, schedule.decks = self.record.ledger.frequent(), None
            schedule.review_at = math.ceil(1.5 * schedule.review_at)
        if schedule.decks is None:
            coverage = state.coverage + state.earlier_coverage
            schedule.decks = coverage.decks(plan.domain)
        return True

    def _explored(self, number: int, result: BatchResult | None) -> None:
        if result:
            self.record.add_batch(result)
            self._schedule.cases -= self._schedule.open[number] - len(result.outcomes)
        del self._schedule.open[number]

    def _reduce(self) -> bool:
        """Failures of one kind take turns, as the first finding often explains the rest.

        The earliest goes first, whichever batch came back first.
        """
        under_way = self._schedule.open.keys() - self._left_open.keys()
        before = min(under_way, default=math.inf) * BATCH_SIZE
        busy = {item.kind for item in self._reducing}
        for item in self.record.unexplained(but=self._reducing):
            if item.kind not in busy and item.outcome.index < before:
                self._reducing.append(item)
                self.record.save()  # a reduction is long, and this may be a new bug
                arguments = (self._plan.settings, item.failure)
                done = partial(self._reduced, item)
                self._start(_Task(tasks.triage, arguments, done, item.failure.case))
                return True
        return False

    def _reduced(self, item: Pending, result: tuple[Finding, float, float] | None) -> None:
        self._reducing.remove(item)
        if result:
            finding, spent, cpu_seconds = result
            self.record.tally.cpu_seconds += cpu_seconds
            self.record.add_finding(item, finding, spent)
        else:
            self.record.add_finding(item, self.record.unreduced(item, "Reducing it failed."), 0)
        self.record.save()
