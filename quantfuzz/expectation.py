"""Whether a replayed case did what was expected of it."""

from dataclasses import dataclass
from typing import Literal

from quantfuzz.converters import BUILT_IN, target_names
from quantfuzz.corpus import ENTRY_FILE, Entry
from quantfuzz.triage.matcher import Matcher
from quantfuzz.triage.traits import Features
from quantfuzz.verdict import OF_PYTORCH, Verdict

# A user's converter may name a stage inside `run` too. Only these are taken to come before it.
_BUILD_STAGES = ("convert", "import", "compile")
_NOW = {"compiled": "now compiles", "unsupported": "is now declined"}


@dataclass(frozen=True)
class Result:
    kind: Literal["as expected", "unexpected", "inconclusive", "skipped", "harness error"]
    text: str
    details: str = ""
    still_open: bool = False  # what was expected is a failure


def compare(
    verdict: Verdict,
    features: Features,
    entry: Entry | None,
    converter: str,
    compile_only: bool = False,
    entry_file: str = ENTRY_FILE,
) -> Result:
    """An open bug must fail as its entry says. Any other case must pass."""
    name, text = verdict.name, f"{verdict.name} in stage {verdict.stage}"
    if name == "harness-error":
        return Result("harness error", name, verdict.explanation)
    if entry and entry.status == "open":
        if any(m.applies_to(converter) and m.matches(features, verdict) for m in entry.matchers):
            return Result("as expected", f"{name}, as expected of an open bug", still_open=True)
        if entry.converter in (None, converter):
            return _not_as_recorded(verdict, entry, entry_file)
        text += f"; the entry expects that of {entry.converter}, and this is {converter}"
    if entry and name in OF_PYTORCH and not entry.component.startswith("pytorch"):
        return Result("inconclusive", f"{name}, which this entry is not about", verdict.explanation)
    if verdict.is_finding:
        return Result("unexpected", text, verdict.explanation)
    conclusive = name == "pass" or (name == "compiled" and compile_only)
    return Result("as expected" if conclusive else "inconclusive", f"{name}: {verdict.explanation}")


def _not_as_recorded(verdict: Verdict, entry: Entry, entry_file: str) -> Result:
    name = verdict.name
    if reason := entry.why_not_here():
        return Result("skipped", f"{name}; nothing is expected here, as {reason}")
    if verdict.is_finding:
        return Result("unexpected", f"{name}, but not as its entry says", str(verdict))
    if entry.converter and verdict.target != entry.target:
        reason = f"it is for the target {entry.target}"
        return Result("skipped", f"{name}; nothing is expected here, as {reason}")
    if name == "compiled" and any(_may_need_a_run(m, entry.converter) for m in entry.matchers):
        return Result("inconclusive", "compiled and not run, which cannot show this open bug")
    remedy = f'set "status" to "fixed" in {entry_file}, or bound its "versions"'
    return Result("unexpected", f"this open bug {_NOW.get(name, 'now passes')} ({name}); {remedy}")


def _may_need_a_run(matcher: Matcher, converter: str | None) -> bool:
    if matcher.verdict in OF_PYTORCH or converter in BUILT_IN:
        return matcher.stage in target_names.RUNNING
    return matcher.stage not in _BUILD_STAGES
