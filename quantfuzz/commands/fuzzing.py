"""What the commands that draw cases or keep findings share."""

import signal
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from quantfuzz.campaign import tasks
from quantfuzz.campaign.ledger import Bug
from quantfuzz.campaign.tally import Tally
from quantfuzz.commands import Status
from quantfuzz.errors import SetupError
from quantfuzz.generators.domain import NO_ROUNDTRIPS, known
from quantfuzz.generators.flows import ENGINES, FLOWS
from quantfuzz.generators.ops import OPS
from quantfuzz.generators.roundtrips import ROUNDTRIPS

_PATIENCE = 2  # a third Ctrl-C ends even a start-up that hangs


def scope_from(args: Namespace) -> tasks.Scope:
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


def status(tally: Tally, bugs: Sequence[Bug], harness_errors: int, args: Namespace) -> Status:
    if harness_errors:
        return Status.HARNESS_ERROR
    if any(bug.fails_the_converter or args.fail_on_pytorch for bug in bugs if bug.stored is None):
        return Status.FINDING
    if tally.conclusive or (tally.compiled and args.compile_only):
        return Status.OK
    if tally.compiled:
        raise SetupError(
            "no case was run; accept that with --compile-only, or use quantfuzz bundle"
        )
    raise SetupError("no case was conclusive; run for longer, or with other --ops or --flows")
