"""What a run shows: a live line on a terminal, and plain lines in a log."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from quantfuzz import explain, terminal
from quantfuzz.campaign.ledger import Bug
from quantfuzz.campaign.tally import Tally

_LOG_SECONDS = 15
_LISTED = 8  # declined ops, and reasons
_COVERED = {
    "op": "ops",
    "argument": "arguments",
    "dtype": "dtypes",
    "flow": "ops by flow",
    "round-trip": "round-trips",
    "pair": "pairs",
}


class Display:
    def __init__(self) -> None:
        self._live = Live(console=terminal.console(), transient=True, auto_refresh=False)
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        if terminal.console().is_terminal:
            self._live.update(Text("loading torch and the converter"))
            self._live.start(refresh=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def progress(self, tally: Tally, bugs: Sequence[Bug], done: float, reducing: int) -> None:
        new = sum(bug.stored is None for bug in bugs)
        line = f"{_counts(tally)}; {new} new and {len(bugs) - new} known findings"
        line += f"; reducing {reducing}" if reducing else ""
        if self._live.is_started:
            self._live.update(
                Group(ProgressBar(1, done, width=40), Text(), Text(line)), refresh=True
            )
        elif time.monotonic() - self._logged > _LOG_SECONDS:
            self._logged = time.monotonic()
            terminal.say(f"{min(done, 1):.0%}: {line}")

    def finding(self, bug: Bug, out: Path) -> None:
        assert bug.finding is not None
        verdict = bug.finding.failure.verdict
        style = "bold red" if bug.fails_the_converter else "bold yellow"
        terminal.say(f"\n{verdict.name} in {bug.entry.component}: {bug.entry.title}", style)
        details = [verdict.explanation, *bug.entry.notes, str(out / bug.path)]
        terminal.say(explain.indented("\n".join(details)) + "\n")

    def harness_error(self, text: str, folder: Path) -> None:
        terminal.say(f"\nharness error, a bug in quantfuzz. Please report {folder}", "bold magenta")
        terminal.say(explain.indented(explain.excerpt(text, from_end=True)) + "\n")


def _counts(tally: Tally) -> str:
    verdicts = ", ".join(f"{count} {name}" for name, count in tally.verdicts.most_common())
    return f"{tally.cases} cases" + (f": {verdicts}" if verdicts else "")


def show_coverage(coverage: Mapping[str, Any]) -> None:
    seen, holes = coverage["seen"], coverage["holes"]
    shares = [
        f"{seen[kind]}/{total} {name}"
        for kind, name in _COVERED.items()
        if (total := seen[kind] + len(holes[kind]))
    ]
    terminal.say(f"passes cover {', '.join(shares)}")
    if ops := holes["op"]:
        terminal.say(f"  no pass yet: {explain.first_few(ops, _LISTED)}")


def show_results(tally: Tally, bugs: Sequence[Bug], out: Path) -> None:
    say = terminal.say
    say(_counts(tally), "bold")
    if tally.skipped:
        say(f"{tally.skipped} more were skipped, as they would only have hit a frequent bug again")
    if tally.compiled:
        say(f"compiled: {tally.compiled}")
    if tally.checked:
        differences = explain.differences(tally.allowances, tally.drift)
        say(f"{tally.pinned:.1%} of checked elements pinned; in the passes, {differences}")
    if tally.declined:
        shares = sorted(
            tally.ops.items(), key=lambda item: -item[1]["unsupported"] / item[1].total()
        )
        ops = [f"{op} {n['unsupported']}/{n.total()}" for op, n in shares if n["unsupported"]]
        say(f"declined, by op: {explain.first_few(ops, _LISTED)}")
        for reason, count in tally.declined.most_common(_LISTED // 2):
            say(f"  {count} times: {reason}")
    for bug in sorted(bugs, key=lambda bug: bug.stored is not None):
        line = f"{bug.entry.component}: {bug.entry.title} ({bug.hits} hits)"
        if bug.stored:
            say(f"known  {line}", "dim")
        else:
            say(
                f"NEW    {line}\n       {out / bug.path}",
                "red" if bug.fails_the_converter else "yellow",
            )
