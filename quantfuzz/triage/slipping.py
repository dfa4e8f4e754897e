"""Keeps a reduction from slipping off its failure onto a known bug that the case cannot have."""

from collections.abc import Sequence
from dataclasses import replace

from quantfuzz.core.settings import Settings
from quantfuzz.core.verdict import Verdict
from quantfuzz.findings.failure import Failure
from quantfuzz.findings.matcher import Matcher
from quantfuzz.findings.traits import Features
from quantfuzz.generators.case import Case
from quantfuzz.triage.experiments import Experiments
from quantfuzz.triage.known import Known


def guarded(experiments: Experiments, failure: Failure, bugs: Sequence[Known]) -> Experiments:
    """Those in which a variant that shows such a bug does not count as failing."""
    first, name = Features.of(failure.case, failure.verdict), experiments.backend.name
    entries = [[m for m in x.entry.matchers if m.applies_to(name)] for x in bugs if not x.is_new]
    unexpected = (m for each in entries if not any(m.expects(first) for m in each) for m in each)
    others = [matcher for matcher in unexpected if _rules_out(matcher, first)]

    def attempt(case: Case, settings: Settings, converts: bool) -> Verdict:
        verdict = experiments.attempt(case, settings, converts)
        if others and verdict.is_finding:
            features = Features.of(case, verdict)
            if any(matcher.matches(features, verdict) for matcher in others):
                return Verdict("inconclusive", "this may be another bug, which is known")
        return verdict

    return replace(experiments, attempt=attempt)


def _rules_out(matcher: Matcher, features: Features) -> bool:
    """By its `unless`, or by an option. Its other traits may be what a reduction leaves."""
    chosen = {trait.partition("=")[0] for trait in features.traits if trait.startswith("option ")}
    options = [trait for trait in matcher.when if trait.partition("=")[0] in chosen]
    has_its_ops = matcher.replace(when=(), unless=()).expects(features)
    return has_its_ops and not matcher.replace(when=options).expects(features)
