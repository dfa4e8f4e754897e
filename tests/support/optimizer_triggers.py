"""Triggers for the faults of graph optimizers."""

import numpy as np
from builders import constant, grid, node
from rewrite_triggers import reading
from triggers import CRASH, DECOMPOSED, Trigger, in_float, on

from quantfuzz.generators.arrays import Array
from quantfuzz.generators.graph import WeightQuantization

SIGNED = grid(1, 128)
ONE = np.ones((1, 1, 1, 1))


def signed(first, *nodes, spread=(-20, 20), **case):
    return on(first, SIGNED, *nodes, spread=spread, floats=True, **case)


def norm(source, gains):
    count = len(gains)
    given = {"weight": gains, "bias": [0] * count}
    given |= {"running_mean": [0] * count, "running_var": [1] * count}
    parameters = {key: Array(value) for key, value in given.items()}
    return node("batch_norm", source, SIGNED).replace(parameters=parameters)


def in_float16(case):
    return case.replace(graph=case.graph.replace(precision="float16"))


def pieces(layer, *names):
    return layer.replace(outputs=names, quantization=layer.quantization * len(names))


def with_zero_points(layer, *zero_points):
    scales = (1.0,) * len(zero_points)
    weights = WeightQuantization(scales=scales, zero_points=zero_points, axis=0)
    return layer.replace(weight_quantization=weights)


OPTIMIZER_TRIGGERS = {
    "folds_zero_pad_into_max_pool": Trigger(
        signed(
            [[[-3, -5]]],
            node("pad", 0, SIGNED, pad=(1, 1)),
            node("max_pool1d", 1, SIGNED, kernel_size=2),
        ),
        [0, 0],
        [-3, -5],
    ),
    "folds_zero_pad_into_average_pool": Trigger(
        signed(
            [[[[4, 8]]]],
            node("pad", 0, SIGNED, pad=(1, 1)),
            node("avg_pool2d", 1, SIGNED, kernel_size=(1, 2), count_include_pad=False),
        ),
        [2, 4],
        [4, 8],
    ),
    "folds_norm_along_input_channels": Trigger(
        signed(
            [[[[1]], [[5]]]],
            node("conv_transpose2d", 0, SIGNED, np.reshape([0, 1, 1, 0], (2, 2, 1, 1))),
            norm(1, [2, 3]),
        ),
        [10, 3],
        [15, 2],
    ),
    "fuses_relu_despite_other_users": Trigger(
        signed(
            [[-3], [4]],
            node("linear", 0, SIGNED, [[1]]),
            node("relu", 1, SIGNED),
            reading(node("add", 2, SIGNED), "t1", "t2"),
        ),
        [-3, 8],
        [0, 8],
    ),
    "folds_negative_scale_through_relu": Trigger(
        signed([[[[-3, 4]]]], node("conv2d", 0, SIGNED, ONE, relu=True), norm(1, [-2])),
        [0, -8],
        [6, 0],
    ),
    "drops_reordering_cat": Trigger(
        signed(
            [1, 2],
            pieces(node("chunk", 0, SIGNED, chunks=2), "t1", "t2"),
            reading(node("cat", 2, SIGNED), "t2", "t1"),
        ),
        [2, 1],
        [1, 2],
    ),
    "takes_identity_for_transpose": Trigger(
        signed(
            [[1, 2], [3, 4]],
            node("permute", 0, SIGNED, dims=(0, 1)),
            node("linear", 1, SIGNED, np.eye(2), [10, 10], 1 / 64),
        ),
        [11, 12, 13, 14],
        [11, 13, 12, 14],
    ),
    "fuses_sub_as_if_it_commuted": Trigger(
        signed(
            [[1, 2]],
            in_float(reading(node("matmul", 0), "t0", "t8")),
            reading(node("sub", 1, SIGNED), "t9", "t1"),
            constants=(constant("t8", np.eye(2), SIGNED), constant("t9", [10, 20], SIGNED)),
            **DECOMPOSED,
        ),
        [9, 18],
        [-9, -18],
    ),
    "unfuses_addmm_without_its_factors": Trigger(
        signed(
            [[2]],
            reading(node("addmm", 0, SIGNED, alpha=3, beta=2, relu=True), "t0", "t0", "t0"),
            spread=(1, 6),
            **DECOMPOSED,
        ),
        16,
        6,
    ),
    "ignores_strides_of_constants": Trigger(
        signed(
            np.zeros((2, 2)),
            reading(node("transpose", 0, SIGNED, dim0=0, dim1=1), "t9"),
            reading(node("add", 1, SIGNED), "t0", "t1"),
            constants=(constant("t9", [[1, 2], [3, 4]], SIGNED),),
        ),
        [1, 3, 2, 4],
        [1, 2, 3, 4],
    ),
    "rejects_expanded_constants": Trigger(
        signed(
            [1, 2],
            reading(node("expand", 0, SIGNED, size=(2,)), "t9"),
            reading(node("add", 1, SIGNED), "t0", "t1"),
            constants=(constant("t9", [10], SIGNED),),
        ),
        [11, 12],
        CRASH,
    ),
    "folds_norm_into_shared_weight": Trigger(
        signed(
            [[[[1, 2]]]],
            node("conv2d", 0, SIGNED, ONE),
            norm(1, [3]),
            node("conv2d", 2, SIGNED, ONE, tied=True),
            **DECOMPOSED,
        ),
        [3, 6],
        [9, 18],
    ),
    "sums_large_windows_in_16_bits": Trigger(
        on(np.full((1, 1, 20, 20), 200), grid(), node("avg_pool2d", 0, grid(), kernel_size=20)),
        200,
        36,
    ),
    "skips_last_tile_of_channels": Trigger(
        signed(np.full((1, 33, 2, 2), 7), node("max_pool2d", 0, SIGNED, kernel_size=2)),
        [7] * 33,
        [7] * 32 + [0],
    ),
    "keeps_mean_square_in_float16": Trigger(
        in_float16(
            on(
                [[400, -400]],
                grid(4, 128),
                in_float(reading(node("add", 0), "t0", "t0")),
                node("rms_norm", 1, grid(1 / 8, 128), normalized_shape=(2,)),
                spread=(-400, 400),
                floats=True,
                **DECOMPOSED,
            )
        ),
        [1, -1],
        [0, 0],
    ),
    "binds_every_operand_of_cat": Trigger(
        signed([3], reading(node("cat", 0, SIGNED), *["t0"] * 8)), [3] * 8, CRASH
    ),
    "aligns_corners_whenever_given": Trigger(
        signed(
            [[[0, 12]]],
            node("interpolate", 0, SIGNED, size=(4,), mode="linear", align_corners=False),
            **DECOMPOSED,
        ),
        [0, 3, 9, 12],
        [0, 4, 8, 12],
    ),
    "aligns_causal_mask_with_last_key": Trigger(
        signed(
            [[[[2], [6]]]],
            reading(node("attention", 0, SIGNED, is_causal=True), "t9", "t0", "t0"),
            constants=(constant("t9", 0 * ONE, SIGNED),),
            **DECOMPOSED,
        ),
        2,
        4,
    ),
    "unshuffles_depth_first": Trigger(
        signed(
            np.arange(8).reshape(1, 2, 2, 2), node("pixel_unshuffle", 0, SIGNED, downscale_factor=2)
        ),
        np.arange(8),
        [0, 4, 1, 5, 2, 6, 3, 7],
    ),
    "needs_one_weight_zero_point": Trigger(
        signed(
            3 * ONE,
            with_zero_points(node("conv2d", 0, SIGNED, np.ones((2, 1, 1, 1))), 0, 5),
            **DECOMPOSED,
        ),
        [3, 3],
        CRASH,
    ),
}
