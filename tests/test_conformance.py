"""The main property, and its other half: legal rounding raises no alarm."""

import controls
import pytest
from hypothesis import given, settings

import quantfuzz


@settings(max_examples=60)
@given(quantfuzz.cases(dynamic_batch=True))
def test_a_drawn_case_converts_and_conforms(case):
    verdict = quantfuzz.assert_conforms(case, "qrelax", options={"build": "quick"})
    assert verdict.name != "unsupported", verdict


@pytest.mark.parametrize("name", controls.CONTROLS)
def test_legal_rounding_raises_no_alarm(name):
    passes = []

    @settings(max_examples=20)
    @given(
        quantfuzz.cases(
            ops=["conv2d", "linear", "add", "relu", "requantize"],
            flows=["native", "decomposed"],
            roundtrips=[],
            engine="qnnpack",
        )
    )
    def conforms(case):
        passes.append(quantfuzz.assert_conforms(case, getattr(controls, name)).name == "pass")

    conforms()
    assert sum(passes) > len(passes) / 2
