"""For each seeded fault, a case that shows it, with the right result and the wrong one."""

from dataclasses import dataclass

import numpy as np
from builders import chain, grid, in_groups, node, noise, weight_only

from quantfuzz.generators.case import Case
from quantfuzz.generators.graph import Dynamic, Node, WeightQuantization

CRASH = None
E4M3 = "float8_e4m3fn"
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


def in_float8(values, dtype, clamps=True):
    narrow = grid(dtype=dtype, clamps=clamps)
    return quantized(values, narrow, spread=(-4, 4), floats=True, **DECOMPOSED)


def dynamic(per):
    """It gives its operand back, as it has quantized it."""
    return in_groups(np.eye(2)).replace(dynamic=Dynamic(per=per))


def sigmoid_in_int16(scale):
    table = node("sigmoid", output=grid(scale, dtype="int16"))
    return on([0], grid(2**-10, dtype="int16"), table, spread=(-3, 3), **DECOMPOSED)


def bias_and_product(**scalars):
    nodes = node("quantize", 0, grid()), in_float(node("addmm", 1, **scalars))
    return on([[2]], grid(), nodes[0], nodes[1].replace(inputs=("t1",) * 3), **DECOMPOSED)


TRIGGERS |= {
    "zeroes_small_int16_table": Trigger(sigmoid_in_int16(2**-14), 2**13, 0),
    "zeroes_groups_of_512": Trigger(
        weight_only(np.ones((1, 512)), in_groups(np.ones((1, 512)), "int4", 512)), 512, 0
    ),
    "overflows_float8": Trigger(in_float8([500, 1], E4M3, clamps=False), [448, 1], [np.nan, 1]),
    "scales_bias_by_alpha": Trigger(bias_and_product(alpha=3), 14, 18),
    "swaps_nibbles": Trigger(weight_only(np.eye(2), in_groups([[1, 5]], "int4")), [1, 5], [5, 1]),
    "shifts_group_scales": Trigger(
        weight_only(np.eye(4), in_groups([[1, 1, 2, 2]], scales=(1.0, 2.0))),
        [1, 1, 2, 2],
        [2, 2, 1, 1],
    ),
    "ignores_negative_range": Trigger(
        weight_only([[-127.5, 382.5]], dynamic("tensor")), [-128, 382], [0, 382.5]
    ),
    "shares_first_tokens_scale": Trigger(
        weight_only([[0, 255], [0, 510]], dynamic("token")), [0, 255, 0, 510], [0, 255, 0, 255]
    ),
    "drops_low_bits_of_int16": Trigger(
        requantized([31], grid(dtype="int16"), grid(0.5, dtype="int16"), **DECOMPOSED), 62, 32
    ),
    "flushes_float8_subnormals": Trigger(in_float8([2**-7, 1], E4M3), [2**-7, 1], [0, 1]),
    "truncates_to_float8": Trigger(in_float8([1.2], "float8_e5m2"), 1.25, 1),
    "sums_float16_in_bfloat16": Trigger(
        weight_only([[256, 1]], in_groups([[1, 1]]), precision="float16"), 257, 256
    ),
    "truncates_to_bfloat16": Trigger(
        weight_only(
            [[257.75, 0]],
            in_groups([[1, 0]]),
            in_float(node("relu", 1)).replace(inputs=("t0",)),
            precision="bfloat16",
        ),
        [258, 0],
        [256, 0],
    ),
}
