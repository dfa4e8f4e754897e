"""Triggers for the held-out faults. Whoever changes the generator must not read them."""

import numpy as np
from builders import constant, grid, in_groups, node
from optimizer_triggers import ONE, SIGNED, norm, signed
from rewrite_triggers import reading
from triggers import CRASH, DECOMPOSED, Trigger, on

from quantfuzz.generators.arrays import Array
from quantfuzz.generators.case import Case
from quantfuzz.generators.graph import Graph, Input

FINE = grid(1 / 128)
STEP = 2**-10
SWAP = {"dim0": -1, "dim1": -2}


def computing_in(precision, case):
    return case.replace(graph=case.graph.replace(precision=precision))


def looked_up(ids, weight, zero_points):
    """An embedding of int4 rows, which are one group each."""
    layer = in_groups(weight, "int4")
    weights = layer.weight_quantization.replace(zero_points=zero_points)
    layer = layer.replace(op="embedding", weight_quantization=weights)
    inputs = (Input(name="t0", samples=Array([ids, ids[::-1]]), integer=True),)
    return Case(flow="decomposed", graph=Graph(inputs=inputs, nodes=(layer,), outputs=("t1",)))


UNSEEN_TRIGGERS = {
    "folds_numerator_as_divisor": Trigger(
        signed(
            [[[[2, 4]]]],
            node("conv2d", 0, SIGNED, ONE),
            reading(node("div", 1, grid(1 / 4)), "t9", "t1"),
            constants=(constant("t9", [[[8]]], SIGNED),),
            spread=(1, 20),
            **DECOMPOSED,
        ),
        [4, 2],
        [0.25, 0.5],
    ),
    "overwrites_fused_clamp": Trigger(
        signed(
            [[-3], [5]],
            node("linear", 0, SIGNED, [[1]]),
            node("hardtanh", 1, SIGNED, min_val=-2.0, max_val=2.0),
            node("relu6", 2, SIGNED),
        ),
        [0, 2],
        [0, 5],
    ),
    "loses_top_of_uneven_pad": Trigger(
        signed(
            [[[[1, 2], [3, 4]]]],
            node("pad", 0, SIGNED, pad=(1, 0, 1, 0)),
            node("conv2d", 1, SIGNED, np.ones((1, 1, 2, 2)), stride=2),
        ),
        1,
        4,
    ),
    "adds_crop_to_conv_padding": Trigger(
        signed(
            [[[5, 1, 2]]],
            node("pad", 0, SIGNED, pad=(-1, 0)),
            node("conv1d", 1, SIGNED, np.ones((1, 1, 3)), padding=1),
        ),
        [3, 3],
        [8, 3],
    ),
    "fuses_norm_into_gemm_of_any_rank": Trigger(
        signed([[[[1], [2]]]], node("linear", 0, SIGNED, [[1]]), norm(1, [3])), [3, 6], CRASH
    ),
    "fuses_attention_whatever_its_axis": Trigger(
        signed(
            [[[[4], [4]]]],
            node("transpose", 0, SIGNED, **SWAP),
            reading(node("matmul", 1, SIGNED), "t0", "t1"),
            node("mul_scalar", 2, SIGNED, other=0.5),
            node("softmax", 3, FINE, dim=0),
            reading(node("matmul", 4, SIGNED), "t4", "t0"),
            spread=(-5, 5),
            **DECOMPOSED,
        ),
        [8, 8],
        [4, 4],
    ),
    "reshapes_transposed_attention_input": Trigger(
        computing_in(
            "float16",
            signed(
                np.broadcast_to(np.reshape([0, 8], (2, 1)), (1, 2, 2, 9)),
                node("transpose", 0, SIGNED, dim0=1, dim1=2),
                reading(node("attention", 1, SIGNED), "t9", "t9", "t1"),
                constants=(constant("t9", np.zeros((1, 2, 2, 9)), SIGNED),),
                **DECOMPOSED,
            ),
        ),
        [0] * 18 + [8] * 18,
        [4] * 36,
    ),
    "merges_means_on_one_negative_axis": Trigger(
        signed(
            [[[1, 3], [5, 7]]],
            node("mean", 0, SIGNED, dim=-1),
            node("mean", 1, SIGNED, dim=-1),
            spread=(-120, 120),
            **DECOMPOSED,
        ),
        4,
        CRASH,
    ),
    "slices_first_part_of_cat": Trigger(
        signed(
            [[1, 2]],
            reading(node("cat", 0, SIGNED, dim=1), "t0", "t0"),
            node("slice", 1, SIGNED, dim=1, end=-1),
            reading(node("cat", 2, SIGNED, dim=1), "t1", "t2"),
        ),
        [1, 2, 1, 2, 1, 2, 1],
        [1, 2, 1, 2, 1],
    ),
    "caches_views_by_their_copy": Trigger(
        signed(
            np.zeros((2, 2)),
            reading(node("transpose", 0, SIGNED, **SWAP), "t8"),
            reading(node("add", 1, SIGNED), "t0", "t1"),
            reading(node("transpose", 2, SIGNED, **SWAP), "t9"),
            reading(node("add", 3, SIGNED), "t2", "t3"),
            constants=(
                constant("t8", [[1, 2], [3, 4]], SIGNED),
                constant("t9", [[10, 20], [30, 40]], SIGNED),
            ),
        ),
        [11, 33, 22, 44],
        [2, 6, 4, 8],
    ),
    "adds_bias_to_shared_constant": Trigger(
        signed(
            ONE,
            node("conv2d", 0, SIGNED, ONE, [5], 1 / 64),
            reading(node("add", 1, SIGNED), "t1", "t9"),
            reading(node("add", 2, SIGNED), "t2", "t9"),
            constants=(constant("t9", [[[10]]], SIGNED),),
        ),
        26,
        31,
    ),
    "keeps_first_scale_of_shared_bias": Trigger(
        on(
            16 * STEP * ONE,
            grid(STEP, 128),
            node("conv2d", 0, grid(2 * STEP, 128), ONE / 4, [16 * STEP], 2**-8),
            node("conv2d", 1, grid(STEP, 128), ONE / 4, [16 * STEP], 2**-8, tied=True),
            spread=(-120 * STEP, 120 * STEP),
            floats=True,
            **DECOMPOSED,
        ),
        21 * STEP,
        37 * STEP,
    ),
    "sums_int16_without_bias_in_32_bits": Trigger(
        on(
            np.full((1, 1536), 2**14),
            grid(dtype="int16"),
            node("linear", 0, grid(2**24, dtype="int16"), np.full((1, 1536), 96)),
            spread=(-(2**14), 2**14),
            **DECOMPOSED,
        ),
        144,
        -112,
    ),
    "sums_3x3_window_in_16_bits": Trigger(
        signed(
            np.full((1, 1, 3, 3), 64),
            node("conv2d", 0, grid(1024, 128), np.full((1, 1, 3, 3), 64)),
        ),
        36 * 1024,
        -28 * 1024,
    ),
    "pads_softmax_tile_with_zeros": Trigger(
        computing_in(
            "bfloat16",
            signed([[0, 0]], node("softmax", 0, FINE, dim=-1), spread=(-2, 2), **DECOMPOSED),
        ),
        [1 / 2] * 2,
        [1 / 32] * 2,
    ),
    "stores_whole_blocks_of_rows": Trigger(
        computing_in(
            "float16", signed(np.full((17, 1), 7), node("linear", 0, SIGNED, [[1]]), **DECOMPOSED)
        ),
        [7] * 17,
        [7] * 16 + [0],
    ),
    "infers_nearest_scale_from_sizes": Trigger(
        signed(
            [[[[0, 10, 20, 30]]]], node("interpolate", 0, SIGNED, scale_factor=1.6, mode="nearest")
        ),
        [0, 0, 10, 10, 20, 30],
        [0, 0, 10, 20, 20, 30],
    ),
    "drops_divisor_unless_padding_counts": Trigger(
        signed(
            np.full((1, 1, 2, 2), 4),
            node(
                "avg_pool2d", 0, SIGNED, kernel_size=2, count_include_pad=False, divisor_override=2
            ),
            **DECOMPOSED,
        ),
        8,
        4,
    ),
    "takes_scale_1_for_the_default": Trigger(
        signed(
            [[[[0] * 4, [16] * 4]]],
            reading(node("attention", 0, SIGNED, scale=1.0), "t9", "t0", "t0"),
            constants=(constant("t9", np.full((1, 1, 1, 4), 1 / 32), grid(1 / 32)),),
            **DECOMPOSED,
        ),
        [14] * 4,
        [12] * 4,
    ),
    "misses_padding_of_int4_zero_points": Trigger(
        looked_up([0, 1], [[1, 2], [3, 4]], (0, 3)), [1, 2, 3, 4], [1, 2, 6, 7]
    ),
}
