"""The command `quantfuzz run`, which fuzzes a converter."""

import secrets
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import TypeVar

from quantfuzz import replay
from quantfuzz.campaign import tasks
from quantfuzz.campaign.coordinator import TICK_SECONDS
from quantfuzz.campaign.coverage import Coverage
from quantfuzz.campaign.display import Display
from quantfuzz.campaign.record import Record
from quantfuzz.campaign.state import STATE_FILE, State, require_own
from quantfuzz.checking import drawing, loading
from quantfuzz.cli import resuming
from quantfuzz.cli.shared import carry_out, conclude, stop_requests
from quantfuzz.core.errors import SetupError, Status
from quantfuzz.core.settings import Settings
from quantfuzz.core.terminal import say
from quantfuzz.findings import corpus, folder
from quantfuzz.findings.corpus import Stored
from quantfuzz.triage import isolated
from quantfuzz.workers.cluster import Cluster
from quantfuzz.workers.pool import Pool, Workers

T = TypeVar("T")


def main(settings: Settings) -> Status:
    settings, out = drawing.with_known_names(settings), settings.out
    resumes = settings.resume and (out / STATE_FILE).exists()
    if settings.resume and not resumes and (out / folder.SUMMARY_FILE).exists():
        raise SetupError(f"{out} has no {STATE_FILE}, so its run cannot be resumed")
    if resumes:
        settings = resuming.restored(settings, State.load(out).arguments)
    elif settings.seed is None:
        settings = replace(settings, seed=secrets.randbelow(10**9))
    loading.check_reference(settings.converter)
    name = loading.name_of(settings.converter)
    own, bundled = corpus.known_bugs(settings, name)

    with folder.claimed(out), stop_requests() as stop:
        state = State.load(out) if resumes else _new_state(settings)
        state.arguments = resuming.stored(settings)
        with _workers(settings, stop) as pool, Display() as display:
            plan = _awaited(pool.submit(tasks.prepare, settings), stop)
            doing = f"resuming after {state.tally.cases} cases:" if resumes else "fuzzing"
            where = f"at {settings.scheduler}" if settings.scheduler else f"{pool.jobs} jobs"
            say(f"{doing} {name} on {settings.target} with seed {settings.seed}, {where}")
            record = Record(plan, state, [*bundled, *_still_open(own, settings, pool, stop)])
            if not resumes:
                folder.set_aside_earlier_summary(out)
            carry_out(record, pool, display, stop)
    return conclude(record)


def _new_state(settings: Settings) -> State:
    require_own(settings.out)
    if (file := settings.coverage) is None:
        return State()
    file.parent.mkdir(parents=True, exist_ok=True)
    return State(earlier_coverage=Coverage.load(file) if file.exists() else Coverage())


def _workers(settings: Settings, stop: Callable[[], bool]) -> AbstractContextManager[Workers]:
    modules, load = isolated.modules_for(settings.converter), partial(isolated.profile, settings)
    if settings.scheduler:
        return Cluster(settings.scheduler, settings.converter, modules, load, stop)
    return Pool(settings.jobs, modules, deferred=isolated.SLOW_MODULES)


def _awaited(future: Future[T], stop: Callable[[], bool]) -> T:
    while not stop():
        if wait([future], TICK_SECONDS).done and not stop():
            return future.result()
    raise KeyboardInterrupt


def _still_open(
    own: Sequence[Stored], settings: Settings, pool: Workers, stop: Callable[[], bool]
) -> list[Stored]:
    """The entry of a bug that has been fixed must not explain another one."""
    futures, found = [pool.submit(replay.still_fails, stored, settings) for stored in own], []
    for stored, future in zip(own, futures, strict=True):
        if _awaited(future, stop):
            found.append(stored)
        else:
            remedy = f'set "status" to "fixed" in {stored.folder / folder.ENTRY_FILE}'
            say(f"{stored.folder} now passes and is ignored; {remedy}", "yellow")
    return found
