"""quantfuzz run"""

import math
import secrets
import shutil
from argparse import Namespace
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace

from quantfuzz import corpus, terminal
from quantfuzz.campaign import folder, tasks
from quantfuzz.campaign.cluster import Cluster
from quantfuzz.campaign.coordinator import MOST_NEW_FINDINGS, Campaign
from quantfuzz.campaign.coverage import Coverage
from quantfuzz.campaign.display import Display, show_coverage, show_results
from quantfuzz.campaign.plan import Plan
from quantfuzz.campaign.pool import Pool, Workers
from quantfuzz.campaign.record import Record
from quantfuzz.campaign.state import PENDING_FOLDER, STATE_FILE, State
from quantfuzz.commands import Status, resuming
from quantfuzz.commands.fuzzing import scope_from, status, stop_requests
from quantfuzz.commands.options import known_bugs, settings_from
from quantfuzz.corpus import Stored
from quantfuzz.errors import SetupError
from quantfuzz.generators.domain import Domain
from quantfuzz.loading import Profile, name_of
from quantfuzz.settings import DEFAULT_CONVERTER, Settings

DEFAULT_SECONDS = 60.0


def main(args: Namespace) -> Status:
    resumes = args.resume and (args.out / STATE_FILE).exists()
    if args.resume and not resumes and (args.out / folder.SUMMARY_FILE).exists():
        raise SetupError(f"{args.out} has no {STATE_FILE}, so its run cannot be resumed")
    if resumes:
        args = resuming.restored(args, State.load(args.out).arguments)
    elif args.seed is None:
        args.seed = secrets.randbelow(10**9)
    settings, scope = settings_from(args, args.converter or DEFAULT_CONVERTER), scope_from(args)
    name = name_of(settings.converter)
    own, bundled = known_bugs(args, settings.converter)

    with folder.claimed(args.out), stop_requests() as stop_requested:
        state = State.load(args.out) if resumes else _new_state(args)
        state.arguments = resuming.stored(args)
        with _workers(args, settings, stop_requested) as pool, Display() as display:
            plan = _plan(args, settings, *pool.submit(tasks.prepare, settings, scope).result())
            doing = f"resuming after {state.tally.cases} cases:" if resumes else "fuzzing"
            where = f"at {args.scheduler}" if args.scheduler else f"{pool.jobs} jobs"
            terminal.say(f"{doing} {name} on {settings.target} with seed {plan.seed}, {where}")
            bugs = [stored for stored in own if _still_fails(stored, settings, pool)]
            bugs += [s for s in bundled if s.folder.name not in {o.folder.name for o in own}]
            if not resumes:
                (args.out / STATE_FILE).unlink(missing_ok=True)
                shutil.rmtree(args.out / PENDING_FOLDER, ignore_errors=True)
                folder.set_aside_earlier_summary(args.out)
            campaign = Campaign(plan, state, bugs, pool, display)
            try:
                campaign.run(stop_requested)
            except SetupError:  # after any other, the record may be half-way through a change
                campaign.record.close()
                raise
        campaign.record.close()
    _show(campaign.record, plan)
    return status(state.tally, campaign.record.ledger.found, state.harness_errors, args)


def _new_state(args: Namespace) -> State:
    if args.coverage is None:
        return State()
    args.coverage.parent.mkdir(parents=True, exist_ok=True)
    earlier = Coverage.load(args.coverage) if args.coverage.exists() else Coverage()
    return State(earlier_coverage=earlier)


def _workers(
    args: Namespace, settings: Settings, stop_requested: Callable[[], bool]
) -> AbstractContextManager[Workers]:
    return Cluster(args.scheduler, settings, stop_requested) if args.scheduler else Pool(args.jobs)


def _plan(args: Namespace, settings: Settings, profile: Profile, domain: Domain) -> Plan:
    cases = args.cases or math.inf
    seconds = args.time or (math.inf if args.cases else DEFAULT_SECONDS)
    shard = (args.shard[0], args.shard[1])
    return Plan(
        settings, profile, domain, args.seed, cases, seconds, args.out, shard, args.coverage
    )


def _show(record: Record, plan: Plan) -> None:
    show_results(record.tally, record.ledger.found, plan.out)
    if record.tally.verdicts["pass"]:
        show_coverage(record.state.coverage.to_json(plan.domain))
    if sum(bug.stored is None for bug in record.ledger.found) >= MOST_NEW_FINDINGS:
        terminal.say(f"a run ends at {MOST_NEW_FINDINGS} new findings; mend or accept some")
    stopped = "stopped early, and --resume carries on; " * record.interrupted
    terminal.say(f"{stopped}wrote {plan.out / folder.SUMMARY_FILE}")


def _still_fails(stored: Stored, settings: Settings, pool: Workers) -> bool:
    """The entry of a bug that has been fixed must not explain another one."""
    case, entry = stored.case(), stored.entry
    elsewhere = entry.converter is None or entry.target != settings.target
    if elsewhere or pool.submit(tasks.obstacle, settings, case).result():
        return True
    settings = replace(settings, tolerance=entry.tolerance)
    if pool.submit(tasks.replay, settings, case).result()[0].name not in ("pass", "inconclusive"):
        return True
    remedy = f'set "status" to "fixed" in {stored.folder / corpus.ENTRY_FILE}'
    terminal.say(f"{stored.folder} now passes and is ignored; {remedy}", "yellow")
    return False
