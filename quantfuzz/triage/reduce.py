"""The reducer, which makes a failing case small and keeps the same failure at each step."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

from quantfuzz.core.stages import TIMEOUT
from quantfuzz.core.verdict import MOST_CHANGE, ONE_STEP, VALUES, Verdict
from quantfuzz.findings.failure import Failure
from quantfuzz.generators.case import Case
from quantfuzz.generators.flows import FLOWS
from quantfuzz.generators.pruning import keep_nodes
from quantfuzz.triage import cuts, edits, scale_edits, size_edits
from quantfuzz.triage.edits import Edit

_FEW_ELEMENTS = 12  # in all inputs; a smaller case is no easier to read
_KEPT_SAMPLES = 12  # enough for a right result to be a pass, and a multiple of three batch sizes
_PERIODS = (61, 7)  # primes, so that no row or vector lane is like the next

# None for a case that is not valid, or not for this converter.
Judge = Callable[[Case], Verdict | None]


class Reducer:
    def __init__(self, case: Case, verdict: Verdict, judge: Judge) -> None:
        self.case, self.verdict = case, verdict
        self.needs_no_op = False
        self._judge = judge
        self._rejected: list[Case] = []
        self._smaller_errors: list[tuple[Case, Verdict]] = []  # rejected only for that

    @property
    def failure(self) -> Failure:
        return Failure(self.case, self.verdict)

    def reduce(self, variants: Mapping[str, Sequence[str]]) -> None:
        self._simplify(edits.of_wrapping(self.case, variants))
        self._simplify_flow()
        self._cut()
        self._simplify([*edits.of_calls(self.case), *scale_edits.of_scales(self.case)])
        for floor in (2, 4, 1):
            elements = sum(math.prod(item.shape) for item in self.case.graph.sources)
            if floor == 2 or elements > _FEW_ELEMENTS:
                self._simplify(size_edits.of_sizes(self.case, floor))
        for ladder in size_edits.ladders(self.case):
            any(map(self.attempt, filter(edits.is_valid, ladder(self.case))))
        # What was needed only by the larger case can go now.
        remaining = edits.of_wrapping(self.case, variants), edits.of_calls(self.case)
        for edit in (*remaining[0], *remaining[1], *scale_edits.of_scales(self.case)):
            self._simplify([edit])
        self._simplify_flow()

    def polish(self) -> None:
        """This removes no trait, so a reduction is finished without it."""
        self._simplify([self._with_few_samples, *scale_edits.of_digits(self.case)])
        for period in _PERIODS:
            self._simplify(size_edits.periodic(period))

    def shortest(self) -> Failure:
        """For repro.py: on one input, and in float if the bug needs no quantization."""
        failure = self.failure
        if self.verdict.symptom != TIMEOUT:
            plain = edits.on_graph(returns_codes=False), edits.without_calibration
            for edit in (self._on_one_sample, *plain, scale_edits.in_float):
                if (case := edit(failure.case)) != failure.case and (now := self._judge(case)):
                    failure = Failure(case, now) if now.is_like(self.verdict) else failure
        return failure

    def fails_alike(self, case: Case) -> bool:
        verdict = self._judge(case)
        return verdict is not None and verdict.is_like(self.verdict, any_size=False)

    def attempt(self, case: Case, at_any_cost: bool = False) -> bool:
        """Take the case if it fails alike. Cutting nodes is worth a case that cannot pass."""
        if case == self.case or case in self._rejected:
            return False
        verdict, now = self._judge(case), self.verdict
        if verdict and verdict.is_like(now) and (verdict.output is not None or now.output is None):
            if verdict.symptom == ONE_STEP != now.symptom:  # that may be another, milder bug
                self._smaller_errors.append((case, verdict))
            elif verdict.provable or at_any_cost or not now.provable:
                self.case, self.verdict = case, verdict
                return True
        self._rejected.append(case)
        return False

    def _simplify(self, candidates: Iterable[Edit]) -> None:
        """Most edits keep the failure, so try all at once, and halve the group if that fails."""
        case, applied = self.case, []
        for edit in candidates:
            if (changed := edit(case)) != case and edits.is_valid(changed):
                case = changed
                applied.append(edit)
        if applied and not self.attempt(case) and len(applied) > 1:
            self._simplify(applied[: len(applied) // 2])
            self._simplify(applied[len(applied) // 2 :])

    def _simplify_flow(self) -> None:
        for flow in dict.fromkeys(["native", "decomposed", *FLOWS[self.case.flow].kin[::-1]]):
            case = edits.with_flow(flow)(self.case)
            if flow == self.case.flow or self.attempt(case):
                return
            if case == self.case:
                continue
            loses_observers = FLOWS[self.case.flow].calibrates and not FLOWS[case.flow].calibrates
            if loses_observers and self.attempt(scale_edits.as_observed(case, self.case)):
                return

    def _cut(self) -> None:
        if self.verdict.output is None and self.verdict.symptom in (ONE_STEP, VALUES):
            self.attempt(cuts.return_everything(self.case), at_any_cost=True)
        self._cut_to_few_nodes()
        flow = self.case.flow
        self._simplify_flow()
        if self.case.flow != flow:  # an explicit flow needs no other node to quantize this one
            self._cut_to_few_nodes()
        self._find_cause()
        self._find_rounding()
        if not FLOWS[self.case.flow].calibrates:
            if self.attempt(cuts.only_quantize(self.case), at_any_cost=True):
                self._cut_to_few_nodes()
            else:
                self.attempt(cuts.only_requantize(self.case), at_any_cost=True)
                self.attempt(cuts.ending_in_requantize(self.case), at_any_cost=True)
        # Wrong values in both stand-ins would more likely be a bug in what the two share.
        elif self.verdict.bounds is None and self.fails_alike(cuts.stand_in(self.case, "conv2d")):
            self.needs_no_op = self.attempt(cuts.stand_in(self.case, "linear"), at_any_cost=True)

    def _cut_to_few_nodes(self) -> None:
        suspects = self.failure.suspects or list(self.case.graph.nodes)
        self._smaller_errors = []
        for kept in (*([node] for node in suspects[::-1]), suspects):
            for channels_last in (False, True):
                if self.attempt(keep_nodes(self.case, kept, channels_last), at_any_cost=True):
                    break
            if len(self.case.graph.nodes) == 1:
                return
        # No node shows so large an error alone, so later ones magnify a small one.
        for case, verdict in self._smaller_errors[:1]:
            self.case, self.verdict = case, verdict
        for node in self.case.graph.nodes[::-1]:
            rest = [other for other in self.case.graph.nodes if other != node]
            for unrounded in (False, True) if rest else ():
                smaller = keep_nodes(self.case, rest, unrounded=unrounded)
                if self.attempt(smaller, at_any_cost=True):
                    break

    def _find_cause(self) -> None:
        """A node that is wrong on its own, say in shape, is the bug that later ones crash on."""
        nodes = self.case.graph.nodes
        for node in nodes if len(nodes) > 1 and self.verdict.name == "crash" else ():
            alone = keep_nodes(self.case, [node])
            if (verdict := self._judge(alone)) and verdict.name == "mismatch":
                self.case, self.verdict, self._rejected = alone, verdict, []
                return

    def _find_rounding(self) -> None:
        """An op magnifies an error of one step in a hidden tensor. Returning that shows the bug."""
        if (self.verdict.name, self.verdict.symptom) == ("mismatch", VALUES):
            now = self._judge(shown := cuts.return_everything(self.case))
            # A fault that needs the tensors hidden takes its drift with it.
            is_kept = now and now.drift >= (1 - MOST_CHANGE) * self.verdict.drift
            if now and is_kept and now.symptom == ONE_STEP and now.only_rounding:
                self.case, self.verdict, self._rejected = shown, now, []
                self._cut_to_few_nodes()

    def _on_one_sample(self, case: Case) -> Case:
        return cuts.with_calibration(case).on_one_sample(self.verdict.sample)[0]

    def _with_few_samples(self, case: Case) -> Case:
        count, failing = case.graph.sample_count, self.verdict.sample
        if count <= _KEPT_SAMPLES:
            return case
        samples = list(range(_KEPT_SAMPLES))
        if failing >= _KEPT_SAMPLES:
            samples[failing % 3 - 3] = failing  # at a place with the same batch size
        return cuts.keep_samples(case, samples)
