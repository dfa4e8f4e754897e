"""Shows by experiment that a known bug explains a failure. To match it is not enough."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

from quantfuzz.core.backend import BuiltIn
from quantfuzz.core.verdict import OF_THE_CONVERTER, ONNX_EXPORT, Verdict
from quantfuzz.findings.corpus import Entry, Stored
from quantfuzz.findings.failure import Failure
from quantfuzz.findings.folder import VERDICT_FILE
from quantfuzz.findings.matcher import Matcher
from quantfuzz.findings.stored_verdict import StoredVerdict, output_grid
from quantfuzz.findings.traits import OTHER_GRID, SHARED, Features
from quantfuzz.generators import evaluate
from quantfuzz.generators.case import Case
from quantfuzz.generators.flows import ENGINES, FLOWS
from quantfuzz.generators.graph import CODE_RANGES, Node
from quantfuzz.generators.pruning import keep_nodes, with_own_inputs
from quantfuzz.triage import edits, scale_edits
from quantfuzz.triage.experiments import Experiments

# Whether each bug's own case still fails as recorded, or None if it no longer fails at all.
# It costs a check, once in a run.
Confirmed = dict[str, bool | None]
_Try = tuple[Matcher, int | None]  # with the wrong output, since one bug can spoil several


@dataclass(frozen=True)
class Known:
    """A bug that may explain a failure: a corpus entry, or an earlier finding of the run."""

    id: str
    entry: Entry
    case: Case
    recorded: StoredVerdict | None  # what its case did when it was found
    is_new: bool

    @staticmethod
    def of(stored: Stored, is_new: bool = False) -> "Known":
        file = stored.folder / VERDICT_FILE
        recorded = StoredVerdict.load(file) if file.exists() else None
        return Known(stored.folder.name, stored.entry, stored.case(), recorded, is_new)


@dataclass
class Explainer:
    experiments: Experiments
    confirmed: Confirmed = field(default_factory=dict)

    def candidates(
        self, bugs: Sequence[Known], failure: Failure
    ) -> Iterator[tuple[Known, Matcher]]:
        """Those that match and are confirmed, from the one that says the most."""
        pairs = self._matching(self.suspects(bugs, failure), failure)
        pairs.sort(key=lambda pair: -len(pair[1].when) - len(pair[1].ops))
        return (pair for pair in pairs if self.is_confirmed(pair[0]))

    def explain(
        self, bugs: Sequence[Known], failure: Failure, tried: tuple[_Try, ...] = ()
    ) -> Known | Failure:
        """The bug, or else the failure, which may have been freed of a known bug's trigger."""
        for bug, matcher in self.candidates(bugs, failure):
            if (this := (matcher, failure.verdict.output)) in tried:
                continue
            if matcher.message or OTHER_GRID in matcher.when or self._has_its_message(bug, failure):
                return bug
            cleared = self._without_trigger(matcher, failure)
            if cleared and cleared.verdict.is_like(failure.verdict):  # it has another cause
                return self.explain(bugs, cleared, (*tried, this))
            if cleared or _raises_alike(bug, failure) or self._shows_alone(bug, matcher, failure):
                return bug
        return failure

    def suspects(self, bugs: Sequence[Known], failure: Failure) -> Sequence[Known]:
        """If a bug that matches has changed, a new fault is near, and no neighbour may cover it."""
        matching = (bug for bug, _ in self._matching(bugs, failure))
        if any(self._is_repeated(bug) and self._confirm(bug) is False for bug in matching):
            return [bug for bug in bugs if bug.is_new]
        return bugs

    def is_confirmed(self, bug: Known) -> bool:
        """Another fault on a bug's own trigger changes what that bug's case does."""
        return bool(self._confirm(bug))

    def _matching(self, bugs: Sequence[Known], failure: Failure) -> list[tuple[Known, Matcher]]:
        features, name = Features.of(failure.case, failure.verdict), self.experiments.backend.name
        return [(x, m) for x in bugs for m in x.entry.matching(features, failure.verdict, name)]

    def _is_own(self, bug: Known) -> bool:
        here = self.experiments.backend.name, self.experiments.settings.target
        return (bug.entry.converter, bug.entry.target) == here

    def _is_repeated(self, bug: Known) -> bool:
        """Whether its case runs here just as when it was recorded."""
        recorded = {**self.experiments.backend.default_options(), **bug.case.options}
        return self._is_own(bug) and self.experiments.settings.options.items() <= recorded.items()

    def _confirm(self, bug: Known) -> bool | None:
        if bug.id not in self.confirmed:
            self.confirmed[bug.id] = bug.is_new or self._does_as_recorded(bug)
        return self.confirmed[bug.id]

    def _does_as_recorded(self, bug: Known) -> bool | None:
        entry, is_own = bug.entry, self._is_own(bug)
        settings = replace(self.experiments.settings, tolerance=entry.tolerance)
        experiments = replace(self.experiments, settings=settings, converts=bool(entry.converter))
        experiments.is_probe |= is_own  # it has converted this case, whatever it declares
        if (verdict := experiments.judge(bug.case)) is None:
            return True
        if not entry.matching(Features.of(bug.case, verdict), verdict, experiments.backend.name):
            if is_own and verdict.name in ("pass", "inconclusive"):
                return None
            return not (self._is_repeated(bug) and verdict.name in ("mismatch", "crash"))
        # Another converter words its exceptions otherwise, and chokes otherwise on a wrong file.
        is_alike = not verdict.wrong_file and (verdict.name != "crash" or verdict.blames_exporter)
        now = StoredVerdict.of(bug.case, verdict)
        if not (is_own or is_alike) or bug.recorded is None or bug.recorded.agrees_with(now):
            return True
        # A bug that reads stray memory predicts only that its results vary, among the codes.
        if _leaves_the_codes(bug.case, verdict):
            return False
        again = experiments.judge(bug.case)
        return again is not None and not now.agrees_with(StoredVerdict.of(bug.case, again))

    def _has_its_message(self, bug: Known, failure: Failure) -> bool:
        """A user's converter may raise one message for many causes, and is not trusted so."""
        backend, verdict = self.experiments.backend, failure.verdict
        is_its_own = isinstance(backend, BuiltIn) and bug.entry.converter == backend.name
        return bool(is_its_own and bug.recorded and bug.recorded.has_message(verdict.explanation))

    def _without_trigger(self, matcher: Matcher, failure: Failure) -> Failure | None:
        """The case with one change that takes away what the bug needs, if there is such a one."""
        case, verdict = failure.case, failure.verdict
        if not (matcher.when or matcher.engines):
            return None
        shapes, engines = evaluate.shapes(case.graph), (x for x in ENGINES if matcher.engines)
        for edit in chain[edits.Edit](
            (partial(Case.replace, engine=engine) for engine in engines),
            edits.of_wrapping(case, {}),
            edits.of_calls(case, keep_outputs=True),
            scale_edits.of_scales(case),
            # Options come late, since another route has bugs of its own.
            self._other_options(),
            map(edits.with_options, self.experiments.backend.relieved(case.options)),
        ):
            if (changed := edit(case)) == case:
                continue
            is_rid = not matcher.expects(Features.of(changed, verdict, shapes=shapes))
            if is_rid and edits.is_valid(changed) and (now := self.experiments.judge(changed)):
                return Failure(changed, now) if self._says_something(now, verdict) else None
        return self._without_other_readers(failure) if SHARED & set(matcher.when) else None

    def _other_options(self) -> Iterator[edits.Edit]:
        """An option that the run fixes overrides the case's, so a change of it shows nothing."""
        for key, values in self.experiments.variants.items():
            if key not in self.experiments.settings.options:
                yield from (edits.with_option(key, value) for value in dict.fromkeys(values))

    def _without_other_readers(self, failure: Failure) -> Failure | None:
        if not (suspects := failure.suspects):
            return None
        now = self.experiments.judge(alone := keep_nodes(failure.case, suspects))
        if now and now.name == "unsupported":  # a quantizer may find nothing to do in these alone
            now = self.experiments.judge(alone := with_own_inputs(failure.case, suspects))
        return Failure(alone, now) if now and now.name in ("pass", "inconclusive") else None

    def _says_something(self, now: Verdict, before: Verdict) -> bool:
        """A verdict that ends the check before the failure could show does not clear it."""
        if before.name in OF_THE_CONVERTER:
            return now.name in ("pass", "inconclusive") or now.is_like(before)
        return not now.is_failure or now.is_like(before)

    def _shows_alone(self, bug: Known, matcher: Matcher, failure: Failure) -> bool:
        """Whether the nodes that the bug names fail by themselves, and as it says."""
        case, ops = failure.case, {op for pattern in matcher.ops for op in pattern.split("|")}
        nodes = [node for node in failure.suspects if node.op in ops]
        groups = [[node] for node in nodes[::-1]] if len(matcher.ops) == 1 else [nodes]
        anchored = (self._anchored(x, failure) for x in groups if x)
        parts = (keep_nodes(case, x, last) for x in anchored for last in (False, True))
        tried: list[Case] = []
        for part in (part for part in parts if part not in tried):
            tried.append(part)
            verdict = self.experiments.judge(part)
            if verdict and verdict.is_like(failure.verdict):
                features, name = Features.of(part, verdict), self.experiments.backend.name
                if bug.entry.matching(features, verdict, name):
                    return True
        return False

    def _anchored(self, nodes: list[Node], failure: Failure) -> list[Node]:
        """With a layer that does not fail by itself, for a flow that quantizes nothing without."""
        case, anchors = failure.case, FLOWS[failure.case.flow].anchors or ()
        layer = next((node for node in case.graph.nodes if node.op in anchors), None)
        if layer is None or any(node.op in anchors for node in nodes):
            return nodes
        alone = self.experiments.judge(keep_nodes(case, [layer]))
        if alone is None or alone.is_failure:
            return nodes
        return [node for node in case.graph.nodes if node is layer or node in nodes]


def _leaves_the_codes(case: Case, verdict: Verdict) -> bool:
    """Whether the wrong output has a real that no code of its grid stands for."""
    if verdict.bounds is None or verdict.output is None or verdict.got.dtype.kind != "f":
        return False
    if (grid := output_grid(case, verdict.output)) is None:
        return False
    low, high = CODE_RANGES[grid.dtype]
    codes = (verdict.got / grid.scale + grid.zero_point).round()
    return not ((low <= codes) & (codes <= high)).all()


def _raises_alike(bug: Known, failure: Failure) -> bool:
    """An exporter or a compiler gave the bug's own message, where a converter has no part."""
    now = StoredVerdict(explanation=failure.verdict.explanation)
    stage, is_compilers = failure.verdict.stage, bug.entry.component.endswith("-compiler")
    is_upstream = stage == ONNX_EXPORT or (is_compilers and stage in ("schedule", "compile"))
    return is_upstream and bug.recorded is not None and bug.recorded.agrees_with(now)
