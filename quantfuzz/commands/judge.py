"""quantfuzz judge"""

import math
from argparse import Namespace
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from quantfuzz import explain, terminal
from quantfuzz.bundles import judging
from quantfuzz.bundles.manifest import Manifest
from quantfuzz.bundles.run import OUTPUTS
from quantfuzz.campaign import folder, tasks
from quantfuzz.campaign.display import Display, show_results
from quantfuzz.campaign.plan import Plan
from quantfuzz.campaign.pool import Pool
from quantfuzz.campaign.record import Pending, Record
from quantfuzz.campaign.state import STATE_FILE, State
from quantfuzz.commands import Status
from quantfuzz.commands.fuzzing import status
from quantfuzz.commands.options import known_bugs
from quantfuzz.errors import SetupError
from quantfuzz.loading import check_reference
from quantfuzz.settings import Settings
from quantfuzz.triage.finding import Finding

_EVERYTHING = tasks.Scope(max_nodes=1)  # what coverage is measured against
_NAMED = 5  # cases, for each problem


def main(args: Namespace) -> Status:
    manifest = Manifest.load(args.bundle)
    check_reference(manifest.converter)
    limits = (args.tolerance or "default", manifest.timeout, manifest.memory)
    settings = Settings(manifest.converter, manifest.options, manifest.target, *limits)
    own, bundled = known_bugs(args, settings.converter)
    with folder.claimed(args.out), Pool(args.jobs) as pool, Display() as display:
        prepared = pool.submit(tasks.prepare, replace(settings, target="cpu"), _EVERYTHING).result()
        plan = Plan(settings, *prepared, manifest.seed, len(manifest.cases), math.inf, args.out)
        terminal.say(f"judging {settings.converter} on {settings.target}")
        folder.set_aside_earlier_summary(args.out)
        record = Record(plan, State(), [*own, *bundled], display)
        try:
            problems = _judge(args.bundle, manifest, settings, record, pool, display)
            record.finished = True
        except KeyboardInterrupt:
            record.interrupted = True
            raise
        finally:
            record.close()
            State().save(args.out)  # which removes what only --resume needs
            (args.out / STATE_FILE).unlink()
    show_results(record.tally, record.ledger.found, args.out)
    for problem, names in problems.items():
        listed = explain.first_few(names, _NAMED)
        terminal.say(f"the outputs of {len(names)} cases {problem}: {listed}", "yellow")
    terminal.say(f"wrote {args.out / folder.SUMMARY_FILE}")
    return _status(record, sum(map(len, problems.values())), args)


def _judge(
    bundle: Path,
    manifest: Manifest,
    settings: Settings,
    record: Record,
    pool: Pool,
    display: Display,
) -> dict[str, list[str]]:
    """The cases whose outputs could not be judged, by the reason."""
    problems, devices = defaultdict(list), {}
    futures = [pool.submit(judging.judge, settings, bundle, packed) for packed in manifest.cases]
    for done, (packed, future) in enumerate(zip(manifest.cases, futures, strict=True)):
        judged = future.result()
        record.add_batch(tasks.BatchResult([judged.outcome], 0, judged.cpu_seconds, {}))
        devices[judged.outcome.index] = judged.device
        if judged.problem:
            problems[judged.problem].append(packed.name)
        display.progress(record.tally, record.ledger.found, done / len(futures), 0)
    if names := sorted(set(devices.values()) - {""}):
        terminal.say(f"the bundle ran on {', '.join(names)}")
    # An unreduced case has too many traits to match another, so its blamed ops must tell.
    unreduced: dict[tuple[object, ...], Finding] = {}
    while items := record.unexplained():
        item, spent = items[0], 0.0
        if (finding := unreduced.get(_likeness(item))) is None:
            display.progress(record.tally, record.ledger.found, 1, len(items))
            arguments = (settings, item.failure, devices[item.outcome.index])
            finding, is_reduced, spent = pool.submit(judging.triage, *arguments).result()
            record.tally.cpu_seconds += spent
            if not is_reduced:
                unreduced[_likeness(item)] = finding
        record.add_finding(item, finding, spent)
        record.save_if_due()
    return problems


def _likeness(item: Pending) -> tuple[object, ...]:
    return item.kind, frozenset(op for op, _ in item.outcome.features.nodes)


def _status(record: Record, unjudged: int, args: Namespace) -> Status:
    """Outputs that were not judged come after findings, and before success."""
    remedy = f"run its run.py, and copy {OUTPUTS}/ back into {args.bundle}"
    incomplete = SetupError(f"{unjudged} cases of the bundle were not judged; {remedy}")
    try:
        result = status(record.tally, record.ledger.found, record.state.harness_errors, args)
    except SetupError as error:
        raise incomplete if unjudged else error from None
    if unjudged and result == Status.OK:
        raise incomplete
    return result
