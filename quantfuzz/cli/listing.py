"""The command `quantfuzz list`, which shows the names that flags take."""

import json
import textwrap
import warnings
from typing import Any

from quantfuzz.backends import DEFAULT, built_in
from quantfuzz.core import terminal
from quantfuzz.core.errors import SetupError, Status
from quantfuzz.core.settings import Settings
from quantfuzz.core.targets import NAMES
from quantfuzz.generators.domain import why_no_engine
from quantfuzz.generators.flows import ENGINES, FLOWS
from quantfuzz.generators.ops import OPS
from quantfuzz.generators.roundtrips import ROUNDTRIPS
from quantfuzz.generators.schemes import SCHEMES


def main(settings: Settings) -> Status:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tables = _tables()
    if settings.json:
        print(json.dumps(tables, indent=2))
        return Status.OK
    for kind, rows in tables.items():
        terminal.say(kind, "bold")
        if kind == "ops":
            terminal.say(textwrap.indent(textwrap.fill(", ".join(OPS), 96), "  "))
            continue
        for row in rows:
            reason = "" if row["available"] else f" (unavailable: {row['reason']})"
            terminal.say(f"  {row['name']:<20}{row['summary']}{reason}".rstrip())
    return Status.OK


def _tables() -> dict[str, list[dict[str, Any]]]:
    missing = built_in()[DEFAULT].packages.why_unavailable()
    return {
        "ops": [_row(name) for name in OPS],
        "flows": [_row(flow.name, flow.summary, flow.why_unavailable()) for flow in FLOWS.values()],
        "schemes": [_row(name, summary) for name, summary in SCHEMES.items()],
        "roundtrips": [
            _row(trip.name, trip.summary, missing if trip.place == "converter" else None)
            for trip in ROUNDTRIPS.values()
        ],
        "engines": [_row(name, "", why_no_engine(name)) for name in ENGINES],
        "converters": [
            _row(name, it.summary, it.packages.why_unavailable()) for name, it in built_in().items()
        ],
        "targets": [_row(name, "", missing or _why_no_target(name)) for name in NAMES],
    }


def _why_no_target(name: str) -> str | None:
    try:
        return built_in()[DEFAULT].targets.absence(name)
    except SetupError as error:
        return str(error)


def _row(name: str, summary: str = "", reason: str | None = None) -> dict[str, Any]:
    return {"name": name, "available": reason is None, "summary": summary, "reason": reason}
