"""Draws and checks batches of cases, in a worker. Arguments and results are plain data."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, product
from random import Random

from quantfuzz.campaign import coverage
from quantfuzz.campaign.plan import Plan
from quantfuzz.checking import drawing
from quantfuzz.core.backend import Backend
from quantfuzz.core.settings import Settings
from quantfuzz.core.stages import Stage
from quantfuzz.core.verdict import ONNX_EXPORT, Verdict
from quantfuzz.findings.traits import Features
from quantfuzz.generators import strategies
from quantfuzz.generators.case import Case
from quantfuzz.generators.domain import Domain, DomainError
from quantfuzz.generators.evaluate import InvalidGraphError
from quantfuzz.generators.flows import FLOWS
from quantfuzz.triage import isolated
from quantfuzz.triage.known import KnownBugs
from quantfuzz.workers import worker

BATCH_SIZE = 8
# These cases are run whatever known trigger they have, since a new bug may hide behind one.
_UNGUARDED_ONE_IN = 16
_MOST_AVOIDED = 40  # in a row; past this, the known triggers leave too little to draw
# Of a built-in converter's cases, those that ignore its `accepts`, to notice what it has learnt.
_PROBE_ONE_IN = 32
# The stages in which a converter meets an op.
_READING = ("export", ONNX_EXPORT, "import", "lower", "load")

# By a run's settings, the leading options under which nothing is accepted, which is slow to learn.
_barren: dict[str, set[tuple[str, ...]]] = {}


@dataclass(frozen=True)
class Batch:
    plan: Plan
    number: int
    size: int
    seconds: float  # that are left of the run
    known: KnownBugs  # whose triggers are avoided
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
    avoided: Counter[str]  # how many cases were drawn again, by the id of the bug
    cpu_seconds: float
    spent: Mapping[str, int]  # milliseconds of that, by Stage.account
    tried: Mapping[str, str | None]  # as in KnownBugs


def prepare(settings: Settings) -> Plan:
    worker.charge_start_up()
    backend = isolated.profile(settings)
    return Plan(settings, backend, drawing.domain_of(backend, settings), isolated.runners(settings))


def run_batch(batch: Batch) -> BatchResult:
    forms, outcomes, avoided = set(batch.forms), list[Outcome](), Counter[str]()
    deadline, spent = time.monotonic() + batch.seconds, worker.sandbox.spent.copy()
    for case, features in cases_of(batch, forms, avoided):
        try:
            verdict = _checked(case, batch.plan)
        except InvalidGraphError as error:
            verdict = Stage().failure("InvalidGraphError", f"an invalid case was drawn: {error}")
        forms |= verdict.read
        index = batch.number * BATCH_SIZE + batch.start + len(outcomes)
        outcomes.append(Outcome.of(index, case, verdict, features))
        if time.monotonic() > deadline:
            break
    spent = worker.sandbox.spent - spent
    return BatchResult(outcomes, avoided, worker.new_cpu_seconds(), spent, batch.known.tried)


def _checked(case: Case, plan: Plan) -> Verdict:
    """An exception on an op that the backend does not declare means unsupported."""
    verdict, backend = isolated.check(case, plan.settings), plan.backend

    def judged(own: Verdict) -> Verdict:
        is_raised = own.name == "crash" and not own.died and backend.probes and backend.accepts
        is_stated = any(limit in own.explanation for limit in backend.logged_limits)
        is_reading = is_raised and (own.stage in _READING or is_stated)
        if is_reading and not isolated.is_accepted(case, plan.settings):
            return Verdict("unsupported", "it raised on a model that it does not take", own.stage)
        return own

    if not verdict.runner or not verdict.by_runner:
        return judged(verdict)
    return Verdict.over({command: judged(own) for command, own in verdict.by_runner.items()})


def cases_of(
    batch: Batch, forms: set[str], avoided: Counter[str]
) -> Iterator[tuple[Case, Features]]:
    """Draw the batch's cases, and count those that are avoided. `forms` may grow meanwhile."""
    plan, backend, is_hopeless = batch.plan, batch.plan.backend, False
    for place in range(batch.start, batch.size):
        is_unguarded = (
            Random(str((plan.stream, batch.number, place))).randrange(_UNGUARDED_ONE_IN) == 0
        )
        for tries, case in enumerate(drawn(plan, frozenset(forms), (batch.number, place))):
            features = Features.of(case, target=plan.settings.target)
            is_hopeless |= tries == _MOST_AVOIDED
            reads_onnx = backend.reads_onnx_under(case.options)
            reads_onnx |= backend.onnx_options is None and "onnx" in forms
            reads_onnx &= not FLOWS[case.flow].file  # The exporter is not under test there.
            if (
                is_unguarded
                or is_hopeless
                or not (bug := batch.known.triggered_by(features, reads_onnx))
            ):
                yield case, features
                break
            avoided[bug.id] += 1


def drawn(plan: Plan, forms: frozenset[str], place: object) -> Iterator[Case]:
    """The cases for one place in a run. Round-trips that were asked for by name are all drawn."""
    domain = plan.domain if plan.settings.roundtrips else replace(plan.domain, forms=forms)
    # Or avoiding known bugs would shift a run toward the kind of flow that has fewer.
    is_usual = Random(str((plan.stream, place, "workflow"))).random() < domain.usual_share
    domain = replace(domain, usual_share=float(is_usual))
    backend, barren = plan.backend, _barren.setdefault(repr(plan.settings), set())
    choices = [domain.options[key] for key in backend.leading]
    for attempt in count():
        rng = Random(seed := Random(str((plan.stream, place, attempt))).getrandbits(64))
        leading = tuple(map(rng.choice, choices))
        probes = backend.probes and rng.randrange(_PROBE_ONE_IN) == 0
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
    if "linear" in domain.ops:  # Otherwise no case might be left.
        cases = (x for x in cases if not drawing.is_left_in_float(backend, x))
    return [x.replace(options=backend.builds.completed(x.options, Random(seed))) for x in cases]
