"""Makes a finding of a wrong layer, without the model's weights if the fault does not need them."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from quantfuzz.core.verdict import Verdict
from quantfuzz.findings.corpus import Stored
from quantfuzz.findings.failure import Failure
from quantfuzz.findings.finding import Finding
from quantfuzz.generators.arrays import Array
from quantfuzz.generators.case import Case
from quantfuzz.generators.evaluate import InvalidGraphError
from quantfuzz.generators.flows import FLOWS
from quantfuzz.generators.graph import Input, Node
from quantfuzz.generators.ops import OPS
from quantfuzz.generators.scales import nearest_codes
from quantfuzz.generators.schemes import SCHEMES
from quantfuzz.generators.values import Floats
from quantfuzz.generators.weights import weight_codes, weight_values
from quantfuzz.triage import edits, slipping
from quantfuzz.triage.experiments import Experiments
from quantfuzz.triage.investigate import Investigation
from quantfuzz.triage.known import Explainer, Known
from quantfuzz.triage.settling import identify

_SIDE = 12  # of an image that holds any usual window twice
_SAMPLES = 8  # a reduced case needs several inputs before its right result is a pass
_MOST_ELEMENTS = 1 << 20  # in the inputs of a case that is padded, or stored unreduced
_SEARCH_SECONDS = 120  # for the layer on which a converter crashes


@dataclass(frozen=True)
class Reproducer:
    finding: Finding | None = None
    case: Case | None = None  # the finding's, or the layer's own if it does not fail alone
    notes: tuple[str, ...] = ()
    weights: int = 0  # how many of the model's the case holds
    stored: Stored | None = None  # the bug of PyTorch's that it is, which needs no further case
    is_known: bool = False


@dataclass(frozen=True)
class Reduction:
    verdict: Verdict
    experiments: Experiments
    own: Sequence[Stored] = ()  # the user's corpus
    bundled: Sequence[Stored] = ()

    def of(self, cut: Case | str, wider: Case | str | None = None) -> Reproducer:
        """`wider` has the layers around it too, and is for a layer that is right alone."""
        cuts = [x for x in (cut, wider if wider != cut else None) if isinstance(x, Case)]
        failure = next(filter(None, map(self._failure, chain(*map(_forms, cuts)))), None)
        if failure is None:
            if isinstance(cut, str):
                return Reproducer(notes=(f"There is no reduced case, as {cut}.",))
            note = "There is no reduced case, as the layer does not fail when it is cut out."
            kept = not self.experiments.settings.no_weights and _elements(cut) <= _MOST_ELEMENTS
            notes = (note, _on_data(_weights(cut), True)) if kept else (note,)
            return Reproducer(None, cut if kept else None, notes, _weights(cut) * kept)
        # It has just taken these ops, declared or not. Another flow could fail for another reason.
        flows = tuple(FLOWS[failure.case.flow].kin)
        backend = replace(
            self.experiments.backend, ops=None, accepts=None, flows=flows, schemes=tuple(SCHEMES)
        )
        explainer = Explainer(experiments := replace(self.experiments, backend=backend))
        own, bundled = ([*map(Known.of, bugs)] for bugs in (self.own, self.bundled))
        bug = None if failure.needs_converter else explainer.explain(bundled, failure)
        if isinstance(bug, Known):
            note = f"It matches the bundled entry {bug.id}, whose case this is."
            return Reproducer(notes=(note,), stored=self.bundled[bundled.index(bug)], is_known=True)
        failure, has_weights, has_inputs = self._with_noise(failure)
        guarded = slipping.guarded(experiments, failure, [*own, *bundled])
        finding = Investigation(failure, guarded).finding()
        case = finding.failure.case
        weights = _weights(case) * has_weights
        if weights and experiments.settings.no_weights:
            return Reproducer(notes=("There is no reduced case, as it needs the model's weights.",))
        lines = [*finding.entry.notes, _on_data(weights, has_inputs)]
        if ours := identify(finding, bundled, explainer)[0]:  # the model is wrong all the same
            link = f", {ours.entry.link}" * bool(ours.entry.link)
            lines.append(f"It matches the bundled entry {ours.id}{link}.")
        is_known = identify(finding, own, explainer)[0] or (ours and not failure.needs_converter)
        return Reproducer(finding, case, tuple(lines), weights, is_known=bool(is_known))

    def _with_noise(self, failure: Failure) -> tuple[Failure, bool, bool]:
        """Noise for what the failure does not need, and whether weights and inputs are left."""
        nodes = tuple(map(_with_random_weights, failure.case.graph.nodes))
        constants = tuple(edits.map_samples(x, _random_like) for x in failure.case.graph.constants)
        weightless = edits.on_graph(nodes=nodes, constants=constants)(failure.case)
        anonymous = edits.on_inputs(lambda item: edits.map_samples(item, _random_like))(weightless)
        for case, has_inputs in ((anonymous, False), (weightless, True)):
            if alike := self._failure(case):
                return alike, False, has_inputs
        return failure, True, True

    def first_failing(self, cuts: Mapping[int, Case | str]) -> int | None:
        """Of the layers of a model that the converter crashes on."""
        deadline, tried = time.monotonic() + _SEARCH_SECONDS, set()
        for layer, cut in cuts.items():
            if isinstance(cut, Case) and time.monotonic() < deadline:
                shapes = [item.shape for item in cut.graph.inputs]
                kind = repr(
                    [shapes, *((x.op, x.relu, x.args, x.parameters) for x in cut.graph.nodes)]
                )
                if kind not in tried and self._failure(next(_forms(cut))):
                    return layer
                tried.add(kind)
        return None

    def _failure(self, case: Case) -> Failure | None:
        with suppress(InvalidGraphError):
            experiments = self.experiments
            verdict = experiments.attempt(case, experiments.settings, experiments.converts)
            same_crash = verdict.symptom == self.verdict.symptom or verdict.name != "crash"
            same = (verdict.name, verdict.stage) == (self.verdict.name, self.verdict.stage)
            if same and same_crash:
                return Failure(case, verdict)
        return None


def _forms(cut: Case) -> Iterator[Case]:
    """Small before whole, and then the layout and the flow that the model may really have."""
    axes = max(
        OPS[node.op].axes or 2 * (len(cut.graph.inputs[0].shape) == 4) for node in cut.graph.nodes
    )

    def corner(values: Floats) -> Floats:
        whole = max(values.ndim - axes, 1)
        return values[(slice(None),) * whole + (slice(_SIDE),) * (values.ndim - whole)]

    small = edits.on_inputs(lambda item: edits.map_samples(item, corner))(cut)
    if small != cut and edits.is_valid(small):
        yield _padded(small)
    yield (whole := _padded(cut))
    read = {name for node in cut.graph.nodes for name in node.inputs}
    if (last := tuple(x for x in cut.graph.outputs if x not in read)) != cut.graph.outputs:
        yield edits.on_graph(outputs=last)(whole)  # a returned tensor stops fusion
    if (other := edits.on_inputs(_channels_last)(whole)) != whole:
        yield other
    if cut.flow == "torchao":  # which chooses the weight's scales anew
        yield whole.replace(flow="decomposed")
    # For a converter that takes only graphs. Observers then choose the scales.
    flow = {"native": "fx", "decomposed": "pt2e"}.get(cut.flow)
    anchors = FLOWS[flow].anchors if flow and not FLOWS[flow].why_unavailable() else ()
    if flow and set(cut.graph.ops) & set(anchors or ()):
        nodes = (x.replace(spelling=FLOWS[flow].plain_spelling(OPS[x.op])) for x in cut.graph.nodes)
        yield edits.on_graph(nodes=tuple(nodes))(whole).replace(flow=flow)


def _channels_last(item: Input) -> Input:
    return item.replace(channels_last=len(item.shape) in (4, 5))


def _elements(case: Case) -> int:
    return sum(item.samples.values.size for item in case.graph.inputs)


def _weights(case: Case) -> int:
    arrays = [x for node in case.graph.nodes for x in node.parameters.values()]
    return sum(x.values.size for x in (*arrays, *(x.samples for x in case.graph.constants)))


def _padded(case: Case) -> Case:
    times = min(_SAMPLES // case.graph.sample_count, _MOST_ELEMENTS // _elements(case))

    def more(values: Floats) -> Floats:
        return np.concatenate([np.roll(values, shift) for shift in range(max(times, 1))])

    inputs = tuple(edits.map_samples(item, more) for item in case.graph.inputs)
    return edits.on_graph(inputs=inputs)(case)


def _random_like(values: Floats) -> Floats:
    """Nothing is kept but the mean, the spread and the range."""
    finite = np.nan_to_num(values, posinf=0, neginf=0)
    noise = np.random.default_rng(values.size).normal(finite.mean(), finite.std(), values.shape)
    return noise.clip(finite.min(), finite.max())


def _with_random_weights(node: Node) -> Node:
    values = {key: _random_like(x.values.astype(np.float64)) for key, x in node.parameters.items()}
    if grid := node.weight_quantization:
        codes = nearest_codes(_random_like(weight_codes(node)), grid.dtype)
        scales = tuple(_random_like(np.array(grid.scales)).tolist())
        node = node.replace(weight_quantization=(grid := grid.replace(scales=scales)))
        values["weight"] = weight_values(codes, grid)
    return node.replace(parameters={key: Array(x) for key, x in values.items()})


def _on_data(weights: int, has_inputs: bool) -> str:
    inputs = "values computed from your inputs"
    if weights:
        held = f"{weights} of the model's weights, and {inputs}"
        return f"The case holds {held}. --no-weights leaves such a case out."
    return f"The case holds none of the model's weights{f', but it holds {inputs}' * has_inputs}."
