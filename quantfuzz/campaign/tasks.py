"""Draws and checks batches of cases, in a worker. Arguments and results are plain data."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, product
from random import Random

from quantfuzz.campaign import coverage
from quantfuzz.campaign.plan import Plan
from quantfuzz.checking import drawing
from quantfuzz.core.backend import Backend, BuiltIn
from quantfuzz.core.settings import Settings
from quantfuzz.core.stages import Stage
from quantfuzz.core.verdict import OF_PYTORCH, Verdict
from quantfuzz.findings.matcher import Matcher
from quantfuzz.findings.traits import Features
from quantfuzz.generators import strategies
from quantfuzz.generators.case import Case
from quantfuzz.generators.domain import Domain, DomainError
from quantfuzz.generators.evaluate import InvalidGraphError
from quantfuzz.triage import isolated
from quantfuzz.workers import worker

BATCH_SIZE = 8
# Of the cases that would only hit a frequent bug again. A converter's may hide another of its own.
_KEEP_ONE_IN, _KEEP_ONE_OF_PYTORCHS_IN = 8, 40
# Of a built-in converter's cases, those that ignore its `accepts`, to notice what it has learnt.
_PROBE_ONE_IN = 32
_READING = ("export", "import", "lower", "load")  # the stages in which a converter meets an op

# By a run's settings, the leading options under which nothing is accepted, which is slow to learn.
_barren: dict[str, set[tuple[str, ...]]] = {}


@dataclass(frozen=True)
class Batch:
    plan: Plan
    number: int
    size: int
    seconds: float  # that are left of the run
    frequent: Sequence[Matcher]
    forms: frozenset[str]  # of the model, that the converter is known to read
    start: int = 0  # the places before this one are done


@dataclass(frozen=True)
class Outcome:
    index: int
    verdict: Verdict
    features: Features
    case: Case | None  # kept only if it failed
    covered: frozenset[coverage.Item] = frozenset()

    @staticmethod
    def of(index: int, case: Case, verdict: Verdict, features: Features | None = None) -> "Outcome":
        if verdict.is_failure:
            return Outcome(index, verdict, Features.of(case, verdict), case)
        covered = coverage.items_of(case, verdict.proved if verdict.name == "pass" else ())
        return Outcome(index, verdict, features or Features.of(case, verdict), None, covered)


@dataclass(frozen=True)
class BatchResult:
    outcomes: list[Outcome]
    skipped: int
    cpu_seconds: float
    spent: Mapping[str, int]  # milliseconds of that, by Stage.account


def prepare(settings: Settings) -> Plan:
    worker.charge_start_up()
    backend = isolated.profile(settings)
    return Plan(settings, backend, drawing.domain_of(backend, settings))


def run_batch(batch: Batch) -> BatchResult:
    forms, outcomes, skipped = set(batch.forms), list[Outcome](), 0
    deadline, spent = time.monotonic() + batch.seconds, worker.sandbox.spent.copy()
    for case, features, before in cases_of(batch, forms):
        try:
            verdict = _checked(case, batch.plan)
        except InvalidGraphError as error:
            verdict = Stage().failure("InvalidGraphError", f"an invalid case was drawn: {error}")
        forms |= verdict.read
        skipped, index = skipped + before, batch.number * BATCH_SIZE + batch.start + len(outcomes)
        outcomes.append(Outcome.of(index, case, verdict, features))
        if time.monotonic() > deadline:
            break
    return BatchResult(outcomes, skipped, worker.new_cpu_seconds(), worker.sandbox.spent - spent)


def _checked(case: Case, plan: Plan) -> Verdict:
    """To raise on reading a probe is to decline it. To die on one, or get it wrong, is a bug."""
    verdict, backend = isolated.check(case, plan.settings), plan.backend
    is_raised = verdict.name == "crash" and not verdict.died
    if not (is_raised and isinstance(backend, BuiltIn) and backend.accepts):
        return verdict
    is_stated = any(limit in verdict.explanation for limit in backend.logged_limits)
    if (verdict.stage in _READING or is_stated) and not isolated.is_accepted(case, plan.settings):
        return Verdict("unsupported", "it raised on a model that it does not take", verdict.stage)
    return verdict


def cases_of(batch: Batch, forms: set[str]) -> Iterator[tuple[Case, Features, int]]:
    """Each with the number of cases that were skipped before it. `forms` may grow meanwhile."""
    plan, avoidable = batch.plan, count(batch.number + 1)  # each starts elsewhere in the cycle
    for place in range(batch.start, batch.size):
        candidates = drawn(plan, frozenset(forms), (batch.number, place))
        for skipped, case in enumerate(candidates):
            features = Features.of(case, target=plan.settings.target)
            expected = {matcher.verdict for matcher in batch.frequent if matcher.expects(features)}
            rarity = _KEEP_ONE_IN if expected.isdisjoint(OF_PYTORCH) else _KEEP_ONE_OF_PYTORCHS_IN
            if not expected or next(avoidable) % rarity == 0:
                yield case, features, skipped
                break


def drawn(plan: Plan, forms: frozenset[str], place: object) -> Iterator[Case]:
    """The cases for one place in a run. Round-trips that were asked for by name are all drawn."""
    domain = plan.domain if plan.settings.roundtrips else replace(plan.domain, forms=forms)
    backend, barren = plan.backend, _barren.setdefault(repr(plan.settings), set())
    choices = [domain.options[key] for key in backend.leading]
    for attempt in count():
        rng = Random(seed := Random(str((plan.stream, place, attempt))).getrandbits(64))
        leading = tuple(map(rng.choice, choices))
        probes = isinstance(backend, BuiltIn) and rng.randrange(_PROBE_ONE_IN) == 0
        if leading in barren and not probes:
            continue
        draw = partial(_draw, domain, seed, leading, probes)
        try:
            yield from isolated.ask(draw, plan.settings) if backend.accepts else draw(backend)
        except DomainError:
            if barren | {leading} == set(product(*choices)):
                raise
            barren.add(leading)


def _draw(
    domain: Domain, seed: int, leading: Sequence[str], probes: bool, backend: Backend
) -> list[Case]:
    options = dict(zip(backend.leading, leading, strict=True))
    domain = replace(domain, options={**domain.options, **{k: [x] for k, x in options.items()}})
    accepts = None if probes else drawing.predicate_of(backend, options)
    cases = (drawing.fitted(backend, x) for x in strategies.draw(domain, seed, 1, accepts))
    return [x.replace(options=backend.completed(x.options, Random(seed))) for x in cases]
