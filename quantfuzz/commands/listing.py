"""quantfuzz list"""

import json
import textwrap
import warnings
from argparse import Namespace
from typing import Any

from quantfuzz import terminal
from quantfuzz.commands import Status
from quantfuzz.converters import BUILT_IN
from quantfuzz.errors import SetupError
from quantfuzz.generators.domain import why_no_engine
from quantfuzz.generators.flows import ENGINES, FLOWS
from quantfuzz.generators.ops import OPS
from quantfuzz.generators.roundtrips import ROUNDTRIPS


def main(args: Namespace) -> Status:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tables = _tables()
    if args.json:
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
    no_tvm = BUILT_IN["qrelax"].why_unavailable()
    return {
        "ops": [_row(name) for name in OPS],
        "flows": [_row(flow.name, flow.summary, flow.why_unavailable()) for flow in FLOWS.values()],
        "roundtrips": [
            _row(trip.name, trip.summary, no_tvm if trip.place == "tvm" else None)
            for trip in ROUNDTRIPS.values()
        ],
        "engines": [_row(name, "", why_no_engine(name)) for name in ENGINES],
        "converters": [
            _row(name, it.summary, it.why_unavailable()) for name, it in BUILT_IN.items()
        ],
        "targets": [_row(name, "", no_tvm or _why_no_target(name)) for name in ("cpu", "cuda")],
    }


def _why_no_target(name: str) -> str | None:
    from quantfuzz.converters import tvm_targets

    try:
        to = tvm_targets.resolve(name)
    except SetupError as error:
        return str(error)
    what = f"only compiled, with {to.compiler.name}" if to.compiler else "only turned into source"
    return to.absence and f"{to.absence}, so cases are {what}"


def _row(name: str, summary: str = "", reason: str | None = None) -> dict[str, Any]:
    return {"name": name, "available": reason is None, "summary": summary, "reason": reason}
