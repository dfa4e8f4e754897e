"""Writes report.md, ready to paste into a bug tracker."""

import re
from collections.abc import Sequence

from quantfuzz.core import environment
from quantfuzz.core.markup import block, inline
from quantfuzz.core.verdict import Verdict
from quantfuzz.findings.corpus import Entry

_LONGEST_SCRIPT = 20_000  # characters; trackers limit the size of a report

_OF_QUANTIZING = "The quantized model is the float model up to rounding, with little noise."
_EXPECTED = {
    "mismatch": "The converted model gives what the PyTorch model allows, up to rounding.",
    "crash": "The model converts and runs, or is declined.",
    "timeout": "The model converts and runs, or is declined.",
    "reference-bug": "The model runs, and agrees with its float definition up to rounding.",
    "roundtrip-changed": "The model is saved and loaded, and gives the same result as before.",
}


def write(entry: Entry, verdict: Verdict, script: str, runners: Sequence[str] = ()) -> str:
    versions = environment.versions()
    if entry.converter_version and entry.converter:
        versions[entry.converter] = entry.converter_version
    machine = [f"{name} {version}" for name, version in versions.items()] + [environment.cpu()]
    fits = len(script) <= _LONGEST_SCRIPT
    is_quantizers = verdict.stage == "quantize" and verdict.bounds is not None
    parts = [
        f"# {inline(entry.title)}",
        " ".join(map(inline, [f"A {verdict.name} in {entry.component}.", *entry.notes])),
        "## Expected",
        _OF_QUANTIZING if is_quantizers else _EXPECTED[verdict.name],
        "## Actual",
        block(verdict.explanation),
        "## Reproducer",
        block(script, "python") if fits else "Run the attached `repro.py`.",
        "## Environment",
        block("\n".join([*machine, *runners])),
    ]
    return "\n\n".join(parts) + "\n"


def explanation_in(report: str) -> str:
    """For a folder that has no verdict.json."""
    found = re.search(r"^## Actual\n\n(`{3,})text\n(.*?)\n\1$", report, re.M | re.S)
    return found[2] if found else ""
