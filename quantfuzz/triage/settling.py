"""Worker tasks that decide whether a failure is a known bug, and reduce it if it is not."""

from collections.abc import Sequence
from dataclasses import dataclass

from quantfuzz.core.settings import Settings
from quantfuzz.findings.failure import Failure
from quantfuzz.findings.finding import Finding
from quantfuzz.findings.traits import Features
from quantfuzz.triage import isolated, slipping
from quantfuzz.triage.experiments import Experiments
from quantfuzz.triage.investigate import Investigation
from quantfuzz.triage.known import Confirmed, Explainer, Known
from quantfuzz.triage.merge import is_same_bug
from quantfuzz.workers import worker


@dataclass(frozen=True)
class Settled:
    confirmed: Confirmed
    bug: str | None = None  # the id of the one that it is
    failure: Failure | None = None  # what is left to reduce, if it is none
    finding: Finding | None = None  # with a bug too, if it is a further form of that
    spent: float = 0.0  # CPU seconds, on reducing
    cpu_seconds: float = 0.0  # since this worker last reported
    features: Features | None = None  # of `failure`


def explain(
    settings: Settings, failure: Failure, bugs: Sequence[Known], confirmed: Confirmed
) -> Settled:
    experiments, failure = _experiments(settings, failure).with_own_build(failure)
    found = Explainer(experiments.around(failure.case), confirmed).explain(bugs, failure)
    if isinstance(found, Known):
        return Settled(confirmed, found.id, cpu_seconds=worker.new_cpu_seconds())
    features = Features.of(found.case, found.verdict)
    return Settled(confirmed, None, found, cpu_seconds=worker.new_cpu_seconds(), features=features)


def reduce(
    settings: Settings, failure: Failure, bugs: Sequence[Known], confirmed: Confirmed
) -> Settled:
    worker.sandbox.close()  # so that nothing from earlier cases can be the cause
    started = worker.cpu_seconds()
    experiments, failure = _experiments(settings, failure).with_own_build(failure)
    finding = Investigation(failure, slipping.guarded(experiments, failure, bugs)).finding()
    bug, is_form = identify(finding, bugs, Explainer(experiments, confirmed))
    spent, kept = worker.cpu_seconds() - started, finding if is_form or not bug else None
    return Settled(confirmed, bug.id if bug else None, None, kept, spent, worker.new_cpu_seconds())


def _experiments(settings: Settings, failure: Failure) -> Experiments:
    return Experiments(settings, isolated.profile(settings), failure.needs_converter)


def identify(
    finding: Finding, bugs: Sequence[Known], explainer: Explainer
) -> tuple[Known | None, bool]:
    """The bug that a finding is, and whether in a form that its matchers lack."""
    failure, entry, name = finding.failure, finding.entry, explainer.experiments.backend.name
    if not entry.matchers:  # not reduced, so only the very same case can tell
        same = (x for x in bugs if x.case == failure.case and x.entry.target == entry.target)
        shown = (x for x in same if x.recorded and x.recorded.agrees_with(finding.stored_verdict))
        return next(shown, None), False
    for bug, _ in explainer.candidates(bugs, failure):
        return bug, False
    bugs = explainer.suspects(bugs, failure)
    for bug in (x for x in bugs if x.entry.component == entry.component and x.entry.matchers):
        if bug.is_new and is_same_bug(bug, finding, explainer.experiments):
            return bug, True
        covers = any(x.applies_to(name) and x.covers(entry.matchers[0]) for x in bug.entry.matchers)
        is_here = not bug.entry.why_not_here(failure.case.engine)
        if covers and is_here and explainer.is_confirmed(bug):
            return bug, True
    return None, False
