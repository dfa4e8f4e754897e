"""Default campaigns, run in this process so that a benchmark can watch and stop them."""

import contextlib
import io
import json
import math
import tempfile
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from quantfuzz import corpus
from quantfuzz.campaign import tasks
from quantfuzz.campaign.coordinator import Campaign
from quantfuzz.campaign.display import Display
from quantfuzz.campaign.folder import SUMMARY_FILE
from quantfuzz.campaign.plan import Plan
from quantfuzz.campaign.pool import Pool
from quantfuzz.campaign.record import Record
from quantfuzz.campaign.state import State
from quantfuzz.settings import Settings


class WatchedPool(Pool):
    def __init__(self, jobs: int) -> None:
        super().__init__(jobs)
        self.batches: list[tuple[tasks.Batch, Future[tasks.BatchResult]]] = []
        self._reductions: list[Future[Any]] = []

    def submit(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        future = super().submit(function, *args)
        if function is tasks.run_batch:
            self.batches.append((args[0], future))
        elif function is tasks.triage:
            self._reductions.append(future)
        return future

    def reduction_cpu_seconds(self) -> float:
        return sum(future.result()[2] for future in self._reductions)


def campaign(
    pool: Any,
    settings: Settings,
    seed: int,
    cases: float = math.inf,
    until: Callable[[Record], bool] = lambda record: False,
) -> dict[str, Any]:
    """The summary of what `quantfuzz run` would do."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        profile, domain = pool.submit(tasks.prepare, settings, tasks.Scope()).result()
        plan = Plan(settings, profile, domain, seed, cases, math.inf, Path(folder))
        known = corpus.open_bugs(corpus.BUNDLED, profile.name)
        run = Campaign(plan, State(), known, pool, Display())
        run.run(lambda: until(run.record))
        run.record.save()
        return json.loads((plan.out / SUMMARY_FILE).read_text())
