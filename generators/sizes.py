"""Draws shapes: mostly small, and now and then with one axis of the size that real models have."""

import math

from quantfuzz.generators.arrays import Shape
from quantfuzz.generators.drawing import Draw

MOST_ELEMENTS = 6000  # of a tensor with a large axis; each is computed on 32 inputs
LARGEST, _FEW_VECTORS = 4200, 100
SMALL = 67  # no axis of an ordinary new input is longer

_LONGEST_AXIS = {0: 1, 1: 24, 2: 12, 3: 9, 4: 7, 5: 4}  # by rank
_BLOCKS = (8, 16, 32, 32, 64, 64, 128, 128, 256, 256, 512, 512)  # vector widths and tiles
# Past these counts, 32 bits hold no sum of 8-bit codes' squares (255²), of their products with
# weights (255 * 127) or of signed ones' squares (128²). The first is past 16 bits for any sum.
_OVERFLOWING = (10_000, 40_000, 70_000, 70_000, 140_000)


def draw_large(d: Draw, most: int = LARGEST) -> int:
    """On or beside a multiple of a block, where a kernel changes its path or has a tail."""
    block = d.choice([size for size in _BLOCKS if size <= most] or [1])
    multiple = block * d.integer(1, max(min(most // block, 8 if d.chance(0.3) else 3), 1))
    return max(multiple + d.choice([0, 0, 1, 1, -1, d.integer(2, max(block - 1, 2))]), 1)


def draw_overflowing(d: Draw) -> int:
    """The length of a sum that a narrow accumulator cannot hold."""
    return d.choice(_OVERFLOWING) + d.integer(0, 64)


def draw_results(d: Draw, usual: int, rows: int, terms: int, chance: float = 0.15) -> int:
    """How many results a layer computes for each of its `rows`, each from that many `terms`."""
    most = min(MOST_ELEMENTS // max(rows, 1), 10 * MOST_ELEMENTS // max(terms, 1), LARGEST)
    most = min(most, 100 * MOST_ELEMENTS // max(rows * terms, 1))
    return draw_large(d, most) if most >= min(_BLOCKS) and d.chance(chance) else usual


def draw_shape(d: Draw, rank: int, longest: int = LARGEST) -> Shape:
    shape = [d.integer(1, _LONGEST_AXIS[rank]) for _ in range(rank)]
    if rank > 2:
        shape[0] = d.integer(1, 3)
        if d.chance(0.3):  # channels that split into groups of several
            shape[1] = d.choice([4, 6])
    if rank > 1 and d.chance(0.15):  # a mix-up of equal axes gives no wrong shape, so it is silent
        shape = [d.integer(2, min(_LONGEST_AXIS[rank], 4 if rank > 3 else 6))] * rank
    if (
        rank > 3 and longest > _FEW_VECTORS and d.chance(0.1)
    ):  # an image whose pixels are past 256, or past a tile
        shape[-2:] = d.integer(17, 24), d.integer(17, 24)
        return _within(shape, rank - 2, MOST_ELEMENTS // 3)
    if rank and d.chance(0.4):  # mostly past a vector's width alone, which costs little
        axis = d.choice(
            [rank - 1, *[min(1, rank - 1)] * (1 + (rank > 3)), rank - 1, d.integer(0, rank - 1)]
        )
        size = draw_large(d, longest if d.chance(0.5) else min(longest, _FEW_VECTORS))
        shape[axis] = 1
        shape = list(_within(shape, rank, MOST_ELEMENTS // size // (3 if size < 500 else 1)))
        shape[axis] = size
    return tuple(shape)


def _within(shape: list[int], leading: int, most: int) -> Shape:
    """With the longest of the leading axes shortened, until there are at most so many elements."""
    while math.prod(shape) > most and max(shape[:leading]) > 1:
        shape[shape.index(max(shape[:leading]))] -= 1
    return tuple(shape)
