"""The work that a coordinator hands to workers. Arguments and results are plain data."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from random import Random
from typing import Any

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis import strategies as st

from quantfuzz.campaign import coverage, worker
from quantfuzz.errors import SetupError
from quantfuzz.generators import DEFAULT_MAX_NODES
from quantfuzz.generators.case import Case
from quantfuzz.generators.domain import Domain, make_domain, why_not_buildable
from quantfuzz.generators.evaluate import InvalidGraphError, check_sizes
from quantfuzz.generators.flows import FLOWS
from quantfuzz.generators.strategies import cases_in
from quantfuzz.loading import Profile
from quantfuzz.settings import Settings
from quantfuzz.stages import Stage
from quantfuzz.triage.failure import Failure
from quantfuzz.triage.finding import Finding
from quantfuzz.triage.investigate import Investigation
from quantfuzz.triage.matcher import Matcher
from quantfuzz.triage.traits import Features
from quantfuzz.verdict import Verdict

BATCH_SIZE = 8
_KEEP_ONE_IN = 8  # of the cases that would only hit a frequent bug again


@dataclass(frozen=True)
class Scope:
    """What the user asked to draw from. None is all that the converter and this torch have."""

    ops: Sequence[str] | None = None
    flows: Sequence[str] | None = None
    roundtrips: Sequence[str] | None = None
    engine: str | None = None
    max_nodes: int = DEFAULT_MAX_NODES


@dataclass(frozen=True)
class Batch:
    settings: Settings
    domain: Domain
    decks: coverage.Decks
    seed: int
    number: int
    size: int
    seconds: float  # that are left of the run
    frequent: Sequence[Matcher]


@dataclass(frozen=True)
class Outcome:
    index: int
    verdict: Verdict
    features: Features
    case: Case | None  # kept only if it failed
    covered: frozenset[coverage.Item] = frozenset()

    @staticmethod
    def of(index: int, verdict: Verdict, features: Features, case: Case) -> "Outcome":
        kept = case if verdict.is_failure else None
        return Outcome(index, verdict, features, kept, coverage.items_of(case))


@dataclass(frozen=True)
class BatchResult:
    outcomes: list[Outcome]
    skipped: int
    cpu_seconds: float
    spent: Mapping[str, int]  # milliseconds of that, by Stage.account


def prepare(settings: Settings, scope: Scope) -> tuple[Profile, Domain]:
    worker.charge_start_up()
    profile = worker.profile(settings)
    declared, built_in = profile.declared, profile.built_in
    flows = _both("flows", scope.flows, declared.flows)
    if scope.flows is None and flows is not None:  # only a flow asked for by name must be there
        flows = [name for name in flows if not FLOWS[name].why_unavailable()] or flows
    uses_tvm = built_in is not None and built_in.uses_tvm
    named = [name for name in scope.roundtrips or () if name.startswith("tvm_")]
    if named and not uses_tvm:
        raise SetupError(
            f"only the built-in TVM converters make the round-trip {named[0]}; drop it"
        )
    fixed = {key: (value,) for key, value in settings.options.items()}
    return profile, make_domain(
        ops=_both("ops", scope.ops, declared.ops),
        flows=flows,
        roundtrips=scope.roundtrips,
        engine=scope.engine,
        max_nodes=scope.max_nodes,
        dynamic_batch=declared.dynamic_batch,
        tvm_roundtrips=uses_tvm,
        options={**profile.variants, **fixed},
    )


def _both(kind: str, asked: Sequence[str] | None, declared: Sequence[str] | None) -> Any:
    if asked is None or declared is None:
        return declared if asked is None else asked
    if shared := [name for name in asked if name in declared]:
        return shared
    raise SetupError(f"the converter declares none of these {kind}; it has {', '.join(declared)}")


def draw(domain: Domain, batch_seed: int, size: int = BATCH_SIZE) -> list[Case]:
    """Hypothesis draws its first ten examples afresh, and later ones mostly by copying these."""
    drawn: list[Case | None] = []

    @seed(batch_seed)
    @settings(
        max_examples=size + 1,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(st.none() | cases_in(domain))  # the first example is always the simplest
    def collect(case: Case | None) -> None:
        drawn.append(case)

    collect()
    return [case for case in drawn if case]


def run_batch(batch: Batch) -> BatchResult:
    worker.preload(batch.settings.converter)
    deadline, spent = time.monotonic() + batch.seconds, worker.spent()
    outcomes: list[Outcome] = []
    skipped = 0
    for case, features, before in cases_of(batch):
        skipped += before
        try:
            verdict = worker.check(case, batch.settings)
        except InvalidGraphError as error:
            verdict = Stage().failure("InvalidGraphError", f"an invalid case was drawn: {error}")
        index = batch.number * BATCH_SIZE + len(outcomes)
        features = Features.of(case, verdict) if verdict.is_failure else features
        outcomes.append(Outcome.of(index, verdict, features, case))
        if time.monotonic() > deadline:
            break
    return BatchResult(outcomes, skipped, worker.new_cpu_seconds(), worker.spent() - spent)


def cases_of(batch: Batch) -> Iterator[tuple[Case, Features, int]]:
    """Each with the number of cases that were skipped before it."""
    avoidable = batch.number  # each starts elsewhere in the cycle
    domains = batch.decks.steer(batch.domain, batch.seed, batch.number)
    for place, domain in enumerate(domains[: batch.size]):
        for skipped, case in enumerate(_endless(domain, (batch.seed, batch.number, place))):
            features = Features.of(case, target=batch.settings.target)
            if any(matcher.expects(features) for matcher in batch.frequent):
                avoidable += 1
                if avoidable % _KEEP_ONE_IN:
                    continue
            yield case, features, skipped
            break


def _endless(domain: Domain, place: tuple[int, ...]) -> Iterator[Case]:
    for attempt in count():
        yield from draw(domain, Random(str((*place, attempt))).getrandbits(64), 1)


def triage(settings: Settings, failure: Failure) -> tuple[Finding, float, float]:
    """The finding, the CPU time that it took, and that since this worker last reported."""
    worker.renew_sandbox()  # so that nothing from earlier cases can be the cause
    profile, started = worker.profile(settings), worker.cpu_seconds()
    finding = Investigation(failure, settings, profile, worker.check).finding()
    return finding, worker.cpu_seconds() - started, worker.new_cpu_seconds()


def replay(settings: Settings, case: Case) -> tuple[Verdict, Features]:
    worker.preload(settings.converter)
    check_sizes(case.graph)
    verdict = worker.check(case, settings)
    return verdict, Features.of(case, verdict)


def obstacle(settings: Settings, case: Case) -> str | None:
    """Why this torch cannot build the case, if it cannot."""
    worker.preload(settings.converter)
    return why_not_buildable(case)
