"""Each seeded fault is the bug that it claims to be, and drawn cases find a few of them."""

import itertools
from functools import cache

import numpy as np
import pytest
from builders import grid
from faults import FAULTS, clean, strict_base
from optimizer_triggers import OPTIMIZER_TRIGGERS
from rewrite_triggers import REWRITE_TRIGGERS
from triggers import CRASH, DECOMPOSED, quantized
from triggers import TRIGGERS as OP_TRIGGERS

import quantfuzz
from quantfuzz.core.verdict import OF_THE_CONVERTER
from quantfuzz.generators.domain import make_domain
from quantfuzz.generators.ops import OPS
from quantfuzz.generators.strategies import draw

TRIGGERS = OP_TRIGGERS | REWRITE_TRIGGERS | OPTIMIZER_TRIGGERS
MOST_CASES = 400  # about ten times what the rarest fault of the smoke test needs


def checked(case, converter, tolerance):
    """The verdict, and the last output on the first input."""
    outputs = []

    def recording(job):
        run = converter(job)
        return lambda *arrays: outputs.append(run(*arrays)) or outputs[-1]

    verdict = quantfuzz.check(case, recording, tolerance=tolerance)
    return verdict, outputs[0][-1].ravel().tolist() if outputs else CRASH


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_gives_the_wrong_value_of_its_report(name):
    fault, trigger = FAULTS[name], TRIGGERS[name]
    assert set(fault.ops) <= set(OPS)
    base = strict_base if fault.tolerance == "strict" else clean
    verdict, got = checked(trigger.case, base, fault.tolerance)
    assert (verdict.name, got) == ("pass", np.ravel(trigger.right).tolist()), verdict

    verdict, got = checked(trigger.case, fault.convert, fault.tolerance)
    if trigger.wrong is CRASH:
        assert (verdict.name, verdict.stage) == ("crash", "import"), verdict
    else:
        assert verdict.name == "mismatch", verdict
        np.testing.assert_array_equal(got, np.ravel(trigger.wrong))


@pytest.mark.parametrize("name", REWRITE_TRIGGERS)
def test_a_fault_strikes_decomposed_ops_as_it_does_native_ones(name):
    case = TRIGGERS[name].case.replace(**DECOMPOSED)
    verdict, got = checked(case, FAULTS[name].convert, "default")
    assert (verdict.name, got) == ("mismatch", np.ravel(TRIGGERS[name].wrong).tolist()), verdict


def test_a_wrong_tie_rule_is_legal_by_default():
    name = "rounds_ties_away_from_zero"
    assert quantfuzz.check(TRIGGERS[name].case, FAULTS[name].convert).name == "pass"


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("loses_dtype_on_load", {"roundtrips": ()}),
        ("pads_conv_with_code_0", DECOMPOSED),
        ("quantize_needs_rank_2", {"graph": quantized([[1, 2]], grid()).graph}),
        ("misses_fx_scale_attributes", {"flow": "eager"}),
    ],
)
def test_a_fault_strikes_only_under_its_conditions(name, changes):
    verdict = quantfuzz.check(TRIGGERS[name].case.replace(**changes), FAULTS[name].convert)
    assert verdict.name == "pass", verdict


@cache
def batch(seed):
    return draw(make_domain(dynamic_batch=True), seed)


@pytest.mark.parametrize(
    "name",
    [
        "floors_average_pool",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in (
                "pads_conv_with_code_0",
                "ignores_quant_max",
                "folds_pad_without_its_value",
            )
        ),
        "outputs_share_the_first_scale",
        "quantize_needs_rank_2",
    ],
)
def test_drawn_cases_find_a_fault(name):
    fault = FAULTS[name]
    drawn = itertools.chain.from_iterable(map(batch, itertools.count()))
    for case in itertools.islice(drawn, MOST_CASES):
        # Compiling is the cost, so it is spared where the faulty op is absent.
        if fault.ops and not set(fault.ops) & {"quantize", *case.graph.ops}:
            continue
        if quantfuzz.check(case, fault.convert).name in OF_THE_CONVERTER:
            quantfuzz.assert_conforms(case, clean)
            return
    pytest.fail(f"not found in {MOST_CASES} cases")
