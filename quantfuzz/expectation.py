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
    if entry and entry.status == "open":
        if any(m.applies_to(converter) and m.matches(features, verdict) for m in entry.matchers):
            return Result("as expected", f"{name}, as expected of an open bug")
        if entry.converter in (None, converter):
            return _not_as_recorded(verdict, entry)
    if entry and name in OF_PYTORCH and not entry.component.startswith("pytorch"):
        return Result("inconclusive", f"{name}, which this entry is not about", verdict.explanation)
    if verdict.is_finding:
        return Result("unexpected", f"{name} in stage {verdict.stage}", verdict.explanation)
    return Result(
        "as expected" if name == "pass" else "inconclusive", f"{name}: {verdict.explanation}"
    )


def _not_as_recorded(verdict: Verdict, entry: Entry) -> Result:
    if reason := entry.why_not_here():
        return Result("skipped", f"{verdict.name}; nothing is expected here, as {reason}")
    if verdict.is_finding:
        return Result("unexpected", f"{verdict.name}, but not as its entry says", str(verdict))
    remedy = 'set "status" to "fixed", or bound its "versions"'
    return Result("unexpected", f"this open bug now passes ({verdict.name}); {remedy}")
