"""quantfuzz run"""

import math
import secrets
import signal
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from quantfuzz import corpus, terminal
from quantfuzz.campaign import folder, tasks
from quantfuzz.campaign.coordinator import Campaign, Plan
from quantfuzz.campaign.display import Display, show_results
from quantfuzz.campaign.pool import Pool
from quantfuzz.commands import Status
from quantfuzz.commands.options import settings_from
from quantfuzz.corpus import Stored
from quantfuzz.errors import SetupError
from quantfuzz.generators.domain import NO_ROUNDTRIPS, known
from quantfuzz.generators.flows import ENGINES, FLOWS
from quantfuzz.generators.ops import OPS
from quantfuzz.generators.roundtrips import ROUNDTRIPS
from quantfuzz.loading import name_of
from quantfuzz.settings import DEFAULT_CONVERTER, Settings

DEFAULT_SECONDS = 60.0
_PATIENCE = 2  # a third Ctrl-C ends even a start-up that hangs


def main(args: Namespace) -> Status:
    settings, scope = settings_from(args, args.converter or DEFAULT_CONVERTER), _scope(args)
    name = name_of(settings.converter)
    own = [stored for path in args.corpus for stored in corpus.open_bugs(path, name)]
    bundled = [] if args.no_bundled_corpus else corpus.open_bugs(corpus.BUNDLED, name)
    seed = secrets.randbelow(10**9) if args.seed is None else args.seed
    seconds = args.time or (math.inf if args.cases else DEFAULT_SECONDS)

    with folder.claimed(args.out), _stop_requests() as stop_requested:
        with Pool(args.jobs) as pool, Display() as display:
            profile, domain = pool.submit(tasks.prepare, settings, scope).result()
            terminal.say(f"fuzzing {name} on {settings.target} with seed {seed}, {args.jobs} jobs")
            bugs = [stored for stored in own if _still_fails(stored, settings, pool)]
            bugs += [s for s in bundled if s.folder.name not in {o.folder.name for o in own}]
            folder.set_aside_earlier_summary(args.out)
            plan = Plan(settings, profile, domain, seed, args.cases or math.inf, seconds, args.out)
            campaign = Campaign(plan, bugs, pool, display)
            try:
                campaign.run(stop_requested)
            finally:
                campaign.save()
        campaign.keep_unreduced()
        campaign.save()
    show_results(campaign.tally, campaign.ledger.found, args.out)
    terminal.say(
        f"{'stopped early; ' * campaign.interrupted}wrote {args.out / folder.SUMMARY_FILE}"
    )
    return _status(campaign, args.fail_on_pytorch, args.compile_only)


def _scope(args: Namespace) -> tasks.Scope:
    def names(kind: str, text: str | None, table: list[str]) -> tuple[str, ...] | None:
        return None if text is None else known(kind, map(str.strip, text.split(",")), table)

    names("engine", args.engine, list(ENGINES))
    return tasks.Scope(
        names("op", args.ops, list(OPS)),
        names("flow", args.flows, list(FLOWS)),
        names("round-trip", args.roundtrips, [*ROUNDTRIPS, NO_ROUNDTRIPS]),
        args.engine,
        args.max_nodes,
    )


def _still_fails(stored: Stored, settings: Settings, pool: Pool) -> bool:
    """The entry of a bug that has been fixed must not explain another one."""
    case, entry = stored.case(), stored.entry
    if entry.converter is None or pool.submit(tasks.obstacle, settings, case).result():
        return True
    settings = replace(settings, tolerance=entry.tolerance)
    if pool.submit(tasks.replay, settings, case).result()[0].name not in ("pass", "inconclusive"):
        return True
    terminal.say(f'{stored.folder} now passes and is ignored; set its status to "fixed"', "yellow")
    return False


@contextmanager
def _stop_requests() -> Iterator[Callable[[], bool]]:
    """Turns Ctrl-C and SIGTERM into a flag, so that they never cut a write in two."""
    received: list[int] = []
    stops = (signal.SIGINT, signal.SIGTERM)

    def receive(number: int, _: object) -> None:
        received.append(number)
        if len(received) > _PATIENCE:
            raise KeyboardInterrupt

    before = [signal.signal(stop, receive) for stop in stops]
    try:
        yield lambda: bool(received)
    finally:
        for stop, handler in zip(stops, before, strict=True):
            signal.signal(stop, handler)


def _status(campaign: Campaign, fail_on_pytorch: bool, compile_only: bool) -> Status:
    if campaign.harness_errors:
        return Status.HARNESS_ERROR
    new = [bug for bug in campaign.ledger.found if bug.stored is None]
    if any(bug.fails_the_converter or fail_on_pytorch for bug in new):
        return Status.FINDING
    if not (campaign.tally.conclusive or (compile_only and campaign.tally.verdicts["compiled"])):
        raise SetupError("no case was conclusive; run for longer, or with other --ops or --flows")
    return Status.OK
