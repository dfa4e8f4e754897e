"""The reducer's edits, on drawn cases and with no converter."""

import pytest

from quantfuzz import Case
from quantfuzz.core.verdict import Verdict
from quantfuzz.generators.case import why_not_in_its_flow
from quantfuzz.generators.domain import make_domain
from quantfuzz.generators.strategies import draw
from quantfuzz.triage.reduce import Reducer

CRASH = Verdict("crash", stage="import", symptom="SIGSEGV")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("ops", [None, ["reshape", "layer_norm", "conv2d", "split"]])
def test_any_case_reduces_to_one_that_loads(ops, seed, tmp_path):
    for case in draw(make_domain(ops, max_nodes=4, dynamic_batch=True), seed):
        needed = [node.op for node in case.graph.nodes[-2:]]

        def judge(candidate, needed=needed):
            return CRASH if [node.op for node in candidate.graph.nodes[-2:]] == needed else None

        reducer = Reducer(case, CRASH, judge)
        reducer.reduce({})
        assert [node.op for node in reducer.case.graph.nodes] == needed
        plainest = (
            "decomposed" if why_not_in_its_flow(reducer.case.replace(flow="native")) else "native"
        )
        assert (reducer.case.flow, reducer.case.roundtrips) == (plainest, ())
        reducer.case.save(tmp_path / "case.json")
        assert Case.load(tmp_path / "case.json") == reducer.case
