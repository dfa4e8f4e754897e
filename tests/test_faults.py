"""Each seeded fault is the bug that it claims to be, and drawn cases find a few of them."""

import itertools
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from builders import chain, grid, node, noise
from faults import FAULTS, clean, strict_base

import quantfuzz
from quantfuzz.core.verdict import OF_THE_CONVERTER
from quantfuzz.generators.case import Case
from quantfuzz.generators.domain import make_domain
from quantfuzz.generators.graph import Node, WeightQuantization
from quantfuzz.generators.ops import OPS
from quantfuzz.generators.strategies import draw

MOST_CASES = 400  # about ten times what the rarest fault of the smoke test needs
CRASH = None
INT8 = {"dtype": "int8"}


@dataclass
class Trigger:
    """`right` and `wrong` are the last output on the first input."""

    case: Case
    right: object
    wrong: object


def on(first, input_grid, *nodes, spread=None, floats=False, **case):
    """A case with further inputs on the grid's range, so that a right result is a pass."""
    first = np.array(first, float)
    low, high = spread or [(c - input_grid.zero_point) * input_grid.scale for c in (0, 127)]
    samples = [first, *noise(*first.shape, low=low, high=high)]
    made = chain(*nodes, samples=np.array(samples), input_grid=input_grid, engine="qnnpack", **case)
    return made.replace(graph=made.graph.replace(returns_codes=not floats))


def quantized(values, input_grid, **case):
    return on(values, input_grid, node("quantize", output=input_grid), **case)


def requantized(values, before, after, **case):
    return on(values, before, node("requantize", output=after), **case)


def pooled(values, input_grid=None, op="avg_pool2d", roundtrips=(), **args):
    input_grid = input_grid or grid()
    return on([[values]], input_grid, node(op, output=input_grid, **args), roundtrips=roundtrips)


def per_channel(layer, scales, axis):
    weights = WeightQuantization(scales=scales, zero_points=(0,) * len(scales), axis=axis)
    return layer.replace(weight_quantization=weights)


def with_int32_bias(layer):
    return layer.replace(weight_quantization=layer.weight_quantization.replace(int32_bias=True))


def bordered(corner, edge, centre):
    return [[corner, edge, corner], [edge, centre, edge], [corner, edge, corner]]


def in_float(layer: Node):
    return layer.replace(quantization=())


def clamped_in_float(values, **bounds):
    """The input is quantized too, since a model must quantize something."""
    nodes = node("quantize", 0), in_float(node("clamp", 1, **bounds)).replace(inputs=("t0",))
    case = on(values, grid(), *nodes, spread=(-2, 1), returns=("t1", "t2"))
    [item] = case.graph.inputs
    return case.replace(graph=case.graph.replace(inputs=(item.replace(quantization=None),)))


ONES = np.ones((1, 1, 3, 3))
DECOMPOSED = {"flow": "decomposed"}

TRIGGERS = {
    "rounds_ties_away_from_zero": Trigger(
        quantized([0.5, 2.5], grid(1, 10), **DECOMPOSED), [10, 12], [11, 13]
    ),
    "quantize_truncates": Trigger(quantized([0.7, 1.9], grid()), [1, 2], [0, 1]),
    "floors_average_pool": Trigger(pooled([[1, 2], [2, 2]], kernel_size=2), 2, 1),
    "sums_average_pool_in_8_bits": Trigger(pooled([[200] * 2] * 2, kernel_size=2), 200, 8),
    "loses_dtype_on_load": Trigger(
        pooled(
            [[1, 3], [3, 5]], grid(0.5, 10), "adaptive_avg_pool2d", ("jit_trace",), output_size=1
        ),
        16,
        42,
    ),
    "ignores_quant_max": Trigger(
        quantized([5, 200], grid(quant_max=127), **DECOMPOSED), [5, 127], [5, 200]
    ),
    "reads_uint8_as_signed": Trigger(requantized([100], grid(1, 100), grid(2, 128)), 178, 50),
    "reshape_makes_int8_unsigned": Trigger(
        on(
            [-4.5, 2.5],
            grid(0.5, **INT8),
            node("reshape", output=grid(0.5, **INT8), shape=(2, 1)),
            floats=True,
            **DECOMPOSED,
        ),
        [-4.5, 2.5],
        [0, 2.5],
    ),
    "pads_conv_with_code_0": Trigger(
        on(
            0 * ONES,
            grid(1, 10),
            node("conv2d", 0, grid(1, 128), ONES, None, 1 / 64, padding=1),
            spread=(-9, 9),
        ),
        bordered(128, 128, 128),
        bordered(78, 98, 128),
    ),
    "fused_relu_clamps_at_code_0": Trigger(
        on(
            [-10, 2.5],
            grid(0.5, 40),
            node("add", output=grid(1, 128), relu=True).replace(inputs=("t0", "t0")),
        ),
        [128, 133],
        [108, 133],
    ),
    "pads_average_pool_with_code_0": Trigger(
        pooled(np.zeros((3, 3)), grid(1, 90), kernel_size=3, stride=1, padding=1),
        bordered(90, 90, 90),
        bordered(40, 60, 90),
    ),
    "sigmoid_keeps_input_parameters": Trigger(
        on([-0.5, 0.5, 1], grid(0.5, 128), node("sigmoid", output=grid(1 / 256)), spread=(-3, 3)),
        [97, 159, 187],
        [129, 129, 129],
    ),
    "leaky_relu_reads_with_output_parameters": Trigger(
        on([-4, 4], grid(0.1, 128), node("leaky_relu", 0, grid(0.05, 20), negative_slope=0.1)),
        [12, 100],
        [88, 168],
    ),
    "tanh_labelled_with_input_parameters": Trigger(
        on(
            [1],
            grid(0.1, 128),
            node("tanh", 0, grid(1 / 128, 128)),
            node("requantize", 1, grid(1 / 128, 128)),
            spread=(-2, 2),
        ),
        225,
        255,
    ),
    "outputs_share_the_first_scale": Trigger(
        requantized([3, 8], grid(), grid(0.5), returns=("t0", "t1"), floats=True), [3, 8], [6, 16]
    ),
    "cat_does_not_requantize": Trigger(
        on(
            [3, 8],
            grid(),
            node("requantize", 0, grid(0.5)),
            node("cat", 1, grid()).replace(inputs=("t0", "t1")),
        ),
        [3, 8, 3, 8],
        [3, 8, 6, 16],
    ),
    "scales_along_the_last_axis": Trigger(
        on(
            np.eye(2),  # which makes the result the weight, transposed
            grid(),
            per_channel(node("linear", 0, grid(), [[10, 10], [20, 20]]), (1.0, 2.0), axis=0),
            spread=(0, 5),
            **DECOMPOSED,
        ),
        np.transpose([[10, 10], [20, 20]]),
        np.transpose([[10, 20], [10, 20]]),
    ),
    "transposed_conv_takes_axis_0": Trigger(
        on(
            np.ones((1, 3, 1, 1)),
            grid(),
            per_channel(
                node("conv_transpose2d", 0, grid(), np.ones((3, 64, 1, 1))), (0.5,) * 64, axis=1
            ),
            **DECOMPOSED,
        ),
        [3] * 64,
        CRASH,
    ),
    "adds_int32_bias_unscaled": Trigger(
        on(
            [[[[1]]]],
            grid(0.1),
            with_int32_bias(node("conv2d", 0, grid(0.1), [[[[1]]]], [1], weight_scale=0.1)),
            **DECOMPOSED,
        ),
        20,
        255,
    ),
    "drops_relu_before_symmetric_quantize": Trigger(
        on(
            [[[[-20, 5]]]],
            grid(**INT8),
            node("conv2d", 0, grid(**INT8), [[[[1]]]], relu=True),
            **DECOMPOSED,
        ),
        [0, 5],
        [-20, 5],
    ),
    "clip_does_nothing": Trigger(
        on([-1, 10], grid(0.1, 20), node("clamp", 0, grid(0.1, 20), min=0, max=6), **DECOMPOSED),
        [20, 80],
        [10, 120],
    ),
    "clamp_makes_infinity_finite": Trigger(
        clamped_in_float([-np.inf, 0.5], max=1),
        [-np.inf, 0.5],
        [np.finfo("float32").min, 0.5],
    ),
    "merges_two_qdq_pairs": Trigger(
        requantized([0.3, 1.4], grid(), grid(0.1), spread=(0, 25)), [0, 10], [3, 14]
    ),
    "drops_count_include_pad": Trigger(
        pooled(np.full((3, 3), 90), kernel_size=3, stride=1, padding=1),
        bordered(40, 60, 90),
        bordered(90, 90, 90),
    ),
    "ceil_mode_adds_a_window": Trigger(
        pooled(np.full((5, 5), 7), op="max_pool2d", kernel_size=2, padding=1, ceil_mode=True),
        np.full((3, 3), 7),
        np.pad(np.full((3, 3), 7), (0, 1)),
    ),
    "drops_output_padding": Trigger(
        on(
            np.zeros((1, 1, 2, 2)),
            grid(),
            node("conv_transpose2d", 0, grid(2, 9), ONES, stride=2, padding=1, output_padding=1),
            **DECOMPOSED,
        ),
        np.full((4, 4), 9),
        np.full((3, 3), 9),
    ),
    "miscounts_scales_of_grouped_conv": Trigger(
        on(
            np.ones((1, 4, 1, 1)),
            grid(),
            per_channel(
                node("conv2d", 0, grid(), np.ones((4, 2, 1, 1)), groups=2),
                (1 / 64, 1 / 32) * 2,
                axis=0,
            ),
        ),
        [2, 2, 2, 2],
        CRASH,
    ),
    "quantize_needs_rank_2": Trigger(quantized([1, 2], grid()), [1, 2], CRASH),
    "misses_fx_scale_attributes": Trigger(
        on(
            [[0, 0]],
            grid(),
            in_float(node("mul_scalar", 0, other=2.0)),
            node("linear", 1, weight=[[1, 0.5], [0.5, 1]], spelling="module"),
            floats=True,
            flow="fx",
        ),
        [0, 0],
        CRASH,
    ),
}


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
        assert (verdict.name, got) == ("mismatch", np.ravel(trigger.wrong).tolist()), verdict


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
        "pads_conv_with_code_0",
        "ignores_quant_max",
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
