"""The main property, and its other half: legal rounding raises no alarm."""

import controls
import pytest
from builders import chain, node, noise
from hypothesis import given, settings

import quantfuzz
from quantfuzz.generators.flows import FLOWS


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


def test_an_adaptive_pool_that_tvm_0_26_gets_wrong():
    case = chain(node("adaptive_avg_pool2d", output_size=(2, 1)), samples=noise(1, 1, 1, 4))
    assert quantfuzz.check(case).name == "pass"


@pytest.mark.parametrize("op", ["add_scalar", "mul_scalar"])
@pytest.mark.parametrize("relu", [False, True])
def test_quantize_jit_writes_scalar_ops_in_place(op, relu):
    if reason := FLOWS["quantize_jit_script"].why_unavailable():
        pytest.skip(reason)
    linear = node("linear", weight=[[0.5, -0.25]], weight_scale=1 / 64)
    scalar = node(op, 1, other=-0.7, spelling="inplace", relu=relu)
    case = chain(linear, scalar, samples=noise(8, 2), flow="quantize_jit_script", engine="qnnpack")
    verdict = quantfuzz.check(case, options={"build": "quick"})
    assert verdict.name == "pass", verdict
