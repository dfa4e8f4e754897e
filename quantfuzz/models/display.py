"""Prints the progress of `quantfuzz check`, and then its table of layers."""

import textwrap
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from rich.live import Live
from rich.text import Text

from quantfuzz.core import markup, terminal
from quantfuzz.core.verdict import OF_PYTORCH, OF_THE_CONVERTER
from quantfuzz.models.outcome import UNCHECKED, Examined, Row

T = TypeVar("T")

_TICK_SECONDS = 0.2
_LOG_SECONDS = 10
_WIDTH, _ROWS_ON_A_SCREEN = 100, 30
_LEAST_FOR_OPS = 10  # columns
_HEADINGS = ("", "layer", "op", "pinned", "differs", "by up to", "outside", "")
_STYLES = {**dict.fromkeys(OF_THE_CONVERTER, "bold red"), **dict.fromkeys(OF_PYTORCH, "yellow")}


class Progress:
    """A live line on a terminal. A log gets a line for each step, and more while it lasts."""

    def __init__(self, file: Path) -> None:
        self.file, self._started = file, time.monotonic()
        self._logged, self._step = self._started, ""

    def result(self, future: Future[T]) -> T:
        console = terminal.console()
        with Live(console=console, transient=True, auto_refresh=False) as live:
            while wait([future], _TICK_SECONDS).not_done:
                doing, now = "loading torch and the converter", time.monotonic()
                with suppress(FileNotFoundError):
                    doing = self.file.read_text(encoding="utf-8")
                line, step = f"{now - self._started:4.0f}s  {doing}", doing.partition(": ")[0]
                if console.is_terminal:
                    live.update(Text(terminal.printable(line)), refresh=True)
                elif step != self._step or now - self._logged > _LOG_SECONDS:
                    self._logged, self._step = now, step
                    terminal.say(line)
        return future.result()


def show(outcome: Examined) -> None:
    rows, verdict = outcome.rows, outcome.verdict
    wrong = [row for row in rows if row.verdict == "mismatch"]
    if wrong:
        later = f" ({len(wrong) - 1} later ones are wrong too)" * (len(wrong) > 1)
        terminal.say(f"first wrong layer: {wrong[0].name}{later}", "bold red")
    style = _STYLES.get(verdict.name, "bold green" if verdict.name == "pass" else "bold")
    head, _, rest = str(verdict).partition("\n")
    terminal.say(_wrapped(head), style)
    lines = [*rest.splitlines(), *(_on_drift(outcome) if verdict.name == "pass" else ())]
    if verdict.fell_back:
        lines.append(
            f"These fell back, and ran outside the converter: {', '.join(verdict.fell_back)}"
        )
    if lines := [*lines, *outcome.notes]:
        terminal.say("\n".join(_wrapped(line, "  ") for line in lines))
    if any(row.verdict != UNCHECKED for row in rows):
        _table(rows)
        if len(rows) > _ROWS_ON_A_SCREEN:  # the answer has then scrolled away
            terminal.say(
                _wrapped(f"{verdict.name} at {wrong[0].name}" if wrong else verdict.name), style
            )


def compare(outcomes: Mapping[str, Examined]) -> None:
    """One column for each converter or runner. A layer's name, which may be long, is last."""
    verdicts = [{row.name: row.verdict for row in x.rows} for x in outcomes.values()]
    layers = dict.fromkeys(name for column in verdicts for name in column)
    rows = [[*outcomes, "layer"]]
    rows += [
        [*(x.get(name, UNCHECKED) for x in verdicts), " ".join(name.split())] for name in layers
    ]
    rows.append([*(x.verdict.name for x in outcomes.values()), "the whole model"])
    terminal.table(rows if outcomes else [], _STYLES)


def _wrapped(line: str, indent: str = "") -> str:
    inner = indent + " " * (len(line) - len(line.lstrip()) + 2)
    return textwrap.fill(
        line,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=inner,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _on_drift(outcome: Examined) -> list[str]:
    differ = f"The outputs differ from PyTorch's by up to {outcome.verdict.drift:.3g} steps."
    lines = []
    if faulty := next((row for row in outcome.rows if row.verdict == "reference-bug"), None):
        lines.append(
            f"{differ} PyTorch itself is wrong at {faulty.name}, and the converter is not."
        )
    elif first := next((row for row in outcome.rows if row.allowances), None):
        origin = f"{first.name} ({', '.join(first.allowances)})"
        lines.append(
            f"{differ} That is rounding: it starts at {origin}, and later layers carry it."
        )
    if blind := sum(row.verdict == "inconclusive" for row in outcome.rows):
        lines.append(f"{blind} layers have too few live elements to prove much; try other --input.")
    return lines


def _table(rows: Sequence[Row]) -> None:
    """Laid out by hand, so that no name is ever cut. One that does not fit has a line to itself."""
    cells = [_HEADINGS, *(_cells(number, row) for number, row in enumerate(rows, 1))]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    room = _WIDTH - sum(widths) + widths[1] + widths[2] - 2 * (len(widths) - 1)
    widths[1] = min(widths[1], room - min(widths[2], _LEAST_FOR_OPS))
    widths[2] = min(widths[2], room - widths[1])
    styles = ["bold", *(_STYLES.get(row.verdict, "") for row in rows)]
    for (number, name, op, *rest), style in zip(cells, styles, strict=True):
        if len(name) > widths[1]:
            terminal.say(f"{number:>{widths[0]}}  {name}", style)
            number = name = ""
        columns = zip(
            (number, name, markup.clipped(op, widths[2]), *rest), "><<>>>><", widths, strict=True
        )
        terminal.say("  ".join(f"{x:{side}{width}}" for x, side, width in columns).rstrip(), style)


def _cells(number: int, row: Row) -> tuple[str, ...]:
    measures = (_share(row.pinned), _share(row.differing), f"{row.largest_difference:.3g}")
    numbers = (*measures, str(row.outside)) if row.elements else ("",) * 4
    verdict = "no rule" if row.no_rule and row.verdict == "inconclusive" else row.verdict
    return str(number), " ".join(row.name.split()), row.op, *numbers, verdict


def _share(share: float) -> str:
    """Only none shows as 0%, and only all as 100%."""
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.0001), 0.9999):.2%}"
