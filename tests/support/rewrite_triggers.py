"""Triggers for the faults in rewrites, constants and sizes."""

import numpy as np
from builders import constant, grid, node
from triggers import Trigger, on


def reading(layer, *names):
    return layer.replace(inputs=names)


REWRITE_TRIGGERS = {
    "folds_pad_without_its_value": Trigger(
        on(
            [[[1, 1, 1]]],
            grid(),
            node("pad", 0, grid(), pad=(1, 1), value=5.0),
            node("conv1d", 1, grid(), np.ones((1, 1, 3))),
            spread=(0, 40),
        ),
        [7, 3, 7],
        [2, 3, 2],
    ),
    "cancels_any_two_permutes": Trigger(
        on(
            np.arange(8).reshape(2, 2, 2),
            grid(),
            node("permute", 0, grid(), dims=(1, 2, 0)),
            node("permute", 1, grid(), dims=(1, 2, 0)),
        ),
        [0, 2, 4, 6, 1, 3, 5, 7],
        np.arange(8),
    ),
    "folds_mul_without_the_bias": Trigger(
        on(
            [[3]],
            grid(),
            node("linear", 0, grid(), [[1]], [10], 1 / 64),
            node("mul_scalar", 1, grid(2), other=2.0),
            floats=True,
        ),
        26,
        16,
    ),
    "folds_cat_on_codes": Trigger(
        on(
            [0, 0],
            grid(),
            reading(node("cat", 0, grid()), "t8", "t9"),
            reading(node("add", 1, grid()), "t0", "t1"),
            constants=(constant("t8", [1], grid(0.5)), constant("t9", [2], grid(0.25))),
        ),
        [1, 2],
        [2, 8],
    ),
    "merges_weights_by_their_codes": Trigger(
        on(
            [[5]],
            grid(),
            node("linear", 0, grid(), [[1]]),
            node("linear", 1, grid(), [[2]], weight_scale=2.0),
        ),
        10,
        5,
    ),
    # The codes lie far apart. Over so many terms, the envelope lets a small variance vanish.
    "sums_squared_codes_in_32_bits": Trigger(
        on(
            [[0, 255, 255, 255, 255] * 8_400],
            grid(),
            node("layer_norm", 0, grid(0.5, 128), normalized_shape=(42_000,)),
            spread=(0, 255),
        ),
        [124, 129, 129, 129, 129] * 8_400,
        [0, 255, 255, 255, 255] * 8_400,
    ),
    "skips_the_vector_tail": Trigger(
        on([5] * 65, grid(), node("hardswish", 0, grid())), [5] * 65, [5] * 64 + [0]
    ),
    "counts_linear_outputs_in_8_bits": Trigger(
        on([[3]], grid(), node("linear", 0, grid(), [[1]] * 256 + [[2]])),
        [3] * 256 + [6],
        [3] * 257,
    ),
}
