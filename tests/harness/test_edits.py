"""The reducer's edits, on drawn cases and with no converter."""

import numpy as np
import pytest
import torch
from builders import chain, constant, grid, node, noise

from quantfuzz import Case
from quantfuzz.core.backend import Backend
from quantfuzz.core.settings import Settings
from quantfuzz.core.verdict import Verdict
from quantfuzz.findings.failure import Failure
from quantfuzz.findings.repro_model import literal
from quantfuzz.generators.case import why_not_in_its_flow
from quantfuzz.generators.domain import make_domain
from quantfuzz.generators.strategies import draw
from quantfuzz.triage.experiments import Experiments
from quantfuzz.triage.known import KnownBugs
from quantfuzz.triage.reduce import Reducer

CRASH = Verdict("crash", stage="import", symptom="SIGSEGV")


def simplified(case, judge):
    settings, backend = Settings("mine"), Backend(convert=print, dynamic_batch=True)
    experiments = Experiments(settings, backend, True, lambda case, *_: judge(case))
    reducer = Reducer(Failure(case, CRASH), experiments, KnownBugs(settings, backend))
    reducer.cut()
    reducer.simplify()
    return reducer


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("ops", [None, ["reshape", "layer_norm", "conv2d", "split"]])
def test_any_case_reduces_to_one_that_loads(ops, seed, tmp_path):
    for case in draw(make_domain(ops, max_nodes=4, dynamic_batch=True), seed):
        needed = [node.op for node in case.graph.nodes[-2:]]

        def judge(candidate, needed=needed):
            return CRASH if [node.op for node in candidate.graph.nodes[-2:]] == needed else None

        reducer = simplified(case, judge)
        assert [node.op for node in reducer.case.graph.nodes] == needed
        plainest = (
            "decomposed" if why_not_in_its_flow(reducer.case.replace(flow="native")) else "native"
        )
        assert (reducer.case.flow, reducer.case.roundtrips) == (plainest, ())
        reducer.case.save(tmp_path / "case.json")
        assert Case.load(tmp_path / "case.json") == reducer.case


def reduced(case, fails):
    reducer = simplified(case, lambda candidate: CRASH if fails(candidate.graph) else None)
    reducer.polish()
    return reducer.case.graph


def test_a_size_that_a_bug_needs_shrinks_to_about_its_threshold_and_keeps_its_tail():
    def fails(graph):
        length = graph.inputs[0].shape[-1]
        return "relu" in graph.ops and length > 300 and length % 16 == 5

    graph = reduced(chain(node("relu"), samples=noise(2, 4101)), fails)
    assert 300 < graph.inputs[0].shape[-1] < 450
    values = graph.inputs[0].samples.values[0]
    assert len(source := literal(values)) < 200
    assert torch.equal(eval(source), torch.tensor(values))


def test_so_does_the_number_of_a_layers_outputs():
    def fails(graph):
        return "linear" in graph.ops and len(graph.nodes[0].parameters["weight"].values) > 256

    layer = node("linear", weight=np.round(noise(3, samples=2000)))
    graph = reduced(chain(layer, samples=noise(1, 3)), fails)
    assert 256 < len(graph.nodes[0].parameters["weight"].values) < 400


@pytest.mark.parametrize("needs_constants", [True, False])
def test_constants_stay_only_if_the_bug_needs_them(needs_constants):
    constants = constant("t8", [1.0], grid(0.5)), constant("t9", [2.0], grid(0.25))
    joined = node("cat", 0).replace(inputs=("t8", "t9"))
    case = chain(
        joined, node("add", 1).replace(inputs=("t0", "t1")), samples=noise(2), constants=constants
    )
    graph = reduced(case, lambda x: "cat" in x.ops and len(x.constants) >= 2 * needs_constants)
    assert (graph.ops, len(graph.constants)) == (["cat"], 2 * needs_constants)


def test_a_crash_on_any_0_d_input_is_not_taken_for_one_that_any_case_shows():
    def judge(case):
        return CRASH if any(item.shape == () for item in case.graph.inputs) else None

    reducer = simplified(chain(node("relu"), samples=noise()), judge)
    assert (reducer.case.graph.ops, reducer.needs_no_op) == (["quantize"], False)


def test_a_crash_that_any_case_shows_needs_no_op():
    for case in draw(make_domain(max_nodes=3), 3):
        assert simplified(case, lambda _: CRASH).needs_no_op or case.graph.ops == ["quantize"]
