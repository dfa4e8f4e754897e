"""Says whether a replayed case did what its entry expects of it."""

from dataclasses import dataclass
from typing import Literal

from quantfuzz.backends import built_in
from quantfuzz.core.job import Runner
from quantfuzz.core.targets import Targets
from quantfuzz.core.verdict import OF_PYTORCH, Verdict
from quantfuzz.findings.corpus import Entry
from quantfuzz.findings.folder import ENTRY_FILE
from quantfuzz.findings.traits import Features

_NOW = {"compiled": "now compiles", "unsupported": "is now declined"}


@dataclass(frozen=True)
class Replayed:
    kind: Literal["as expected", "unexpected", "inconclusive", "skipped", "harness error"]
    text: str
    details: str = ""
    still_open: bool = False  # what was expected is a failure
    is_fixed: bool = False  # an open bug, which now passes
    by_runner: tuple[str, ...] = ()  # the name of each runner's verdict


def compare(
    verdict: Verdict,
    features: Features,
    entry: Entry | None,
    converter: str,
    compile_only: bool = False,
    entry_file: str = ENTRY_FILE,
    runner: Runner | None = None,
) -> Replayed:
    """An open bug must fail as its entry says. Any other case must pass."""
    name, text = verdict.name, f"{verdict.name} in stage {verdict.stage}"
    if name == "harness-error":
        return Replayed("harness error", name, verdict.explanation)
    if entry and entry.status == "open" and not entry.is_fixed_on(runner):
        is_unreduced = not entry.matchers and entry.applies_to(converter)
        if entry.matching(features, verdict, converter) or (is_unreduced and verdict.is_finding):
            return Replayed("as expected", f"{name}, as expected of an open bug", still_open=True)
        if entry.converter in (None, converter):
            return _not_as_recorded(verdict, entry, features.engine, entry_file, runner)
        text += f"; the entry expects that of {entry.converter}, and this is {converter}"
    if entry and name in OF_PYTORCH and not entry.component.startswith("pytorch"):
        return Replayed(
            "inconclusive", f"{name}, which this entry is not about", verdict.explanation
        )
    if verdict.is_finding:
        return Replayed("unexpected", text, verdict.explanation)
    conclusive = name == "pass" or (name == "compiled" and compile_only)
    # To decline a model is a fix for converting it wrongly.
    conclusive |= name == "unsupported" and bool(entry and entry.is_fixed_on(runner))
    return Replayed(
        "as expected" if conclusive else "inconclusive", f"{name}: {verdict.explanation}"
    )


def _not_as_recorded(
    verdict: Verdict, entry: Entry, engine: str, entry_file: str, runner: Runner | None
) -> Replayed:
    name = verdict.name
    if reason := entry.why_not_here(engine, runner):
        return Replayed("skipped", f"{name}; nothing is expected here, as {reason}")
    if verdict.is_finding:
        return Replayed("unexpected", f"{name}, but not as its entry says", str(verdict))
    if entry.converter and verdict.target != entry.target:
        reason = f"it is for the target {entry.target}"
        return Replayed("skipped", f"{name}; nothing is expected here, as {reason}")
    targets = own.targets if (own := built_in().get(entry.converter or "")) else Targets()
    stages = {x.stage for x in entry.matchers if x.verdict not in OF_PYTORCH}
    if name == "compiled" and (not entry.matchers or stages - {*targets.build_stages}):
        return Replayed("inconclusive", "compiled and not run, which cannot show this open bug")
    remedy = f'set "status" to "fixed" in {entry_file}, or give its "fixed_in"'
    text = f"this open bug {_NOW.get(name, 'now passes')} ({name}); {remedy}"
    return Replayed("unexpected", text, is_fixed=name == "pass")
