"""Whether a replayed case did what was expected of it."""

from dataclasses import dataclass
from typing import Literal

from quantfuzz.corpus import Entry
from quantfuzz.triage.traits import Features
from quantfuzz.verdict import OF_PYTORCH, Verdict


@dataclass(frozen=True)
class Result:
    kind: Literal["as expected", "unexpected", "inconclusive", "skipped", "harness error"]
    text: str
    details: str = ""


def compare(verdict: Verdict, features: Features, entry: Entry | None, converter: str) -> Result:
    """An open bug must fail as its entry says. Any other case must pass."""
    name = verdict.name
    if name == "harness-error":
        return Result("harness error", name, verdict.explanation)
    is_open = entry is not None and entry.status == "open"
    matchers = [m for m in entry.matchers if m.applies_to(converter)] if entry and is_open else []
    if entry and matchers:
        if any(matcher.matches(features, verdict) for matcher in matchers):
            return Result("as expected", f"{name}, as expected of an open bug")
        if reason := entry.why_not_here():
            return Result("skipped", f"{name}; nothing is expected here, as {reason}")
        if verdict.is_finding:
            return Result("unexpected", f"{name}, but not as its entry says", str(verdict))
        if name != "unsupported" or entry.converter == converter:
            remedy = 'set "status" to "fixed", or bound its "versions"'
            return Result("unexpected", f"this open bug now passes ({name}); {remedy}")
    if entry and name in OF_PYTORCH and not entry.component.startswith("pytorch"):
        return Result("inconclusive", f"{name}, which this entry is not about", verdict.explanation)
    if verdict.is_finding:
        return Result("unexpected", f"{name} in stage {verdict.stage}", verdict.explanation)
    return Result(
        "as expected" if name == "pass" else "inconclusive", f"{name}: {verdict.explanation}"
    )
