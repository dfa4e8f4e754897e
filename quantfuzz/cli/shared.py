"""What `run` and `judge` share: stopping on a signal, the last lines and the exit status."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from quantfuzz.campaign.coordinator import MOST_NEW_FINDINGS, Campaign
from quantfuzz.campaign.display import Display, show_results
from quantfuzz.campaign.record import Record
from quantfuzz.core.errors import SetupError, Status
from quantfuzz.core.terminal import say
from quantfuzz.core.verdict import OF_PYTORCH
from quantfuzz.findings.folder import SUMMARY_FILE
from quantfuzz.workers.pool import Workers

_PATIENCE = 2  # a third Ctrl-C ends even a start-up that hangs


@contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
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


def carry_out(record: Record, pool: Workers, display: Display, stop: Callable[[], bool]) -> None:
    try:
        Campaign(record, pool, display).run(stop)
    except SetupError:  # after any other, the record may be half-way through a change
        record.close()
        raise
    record.close()


def conclude(record: Record) -> Status:
    tally, ledger, settings = record.tally, record.ledger, record.plan.settings
    is_run, new = record.plan.command == "run", [bug for bug in ledger.found if bug.is_new]
    show_results(
        tally, record.state.coverage.to_json(record.plan.domain) if is_run else None, ledger
    )
    if len(new) >= MOST_NEW_FINDINGS:
        say(f"a run ends at {MOST_NEW_FINDINGS} new findings; mend or accept some")
    stopped = "stopped early, and --resume carries on; " * (record.interrupted and is_run)
    say(f"{stopped}wrote {record.out / SUMMARY_FILE}")
    if record.state.harness_errors:
        return Status.HARNESS_ERROR
    if any(ledger.fails(bug) or settings.fail_on_pytorch for bug in new):
        return Status.FINDING
    left = [record.state.verdicts.get(index) for index in record.state.pending]
    if any(settings.fail_on_pytorch or not (x and x.name in OF_PYTORCH) for x in left):
        raise SetupError("some failures were not yet shown to be known bugs; let it finish")
    if tally.conclusive or (tally.compiled and settings.compile_only):
        return Status.OK
    if tally.compiled:
        raise SetupError(
            "no case was run; accept that with --compile-only, or use quantfuzz bundle"
        )
    raise SetupError("no case was conclusive; run for longer, or with other --ops or --flows")
