"""Ops that pick elements by a tensor of indices."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from quantfuzz.oracle.interval import Interval, U
from quantfuzz.oracle.rules.table import Context, NoRule, rule
from quantfuzz.oracle.trace import Packed


def _positions(index: Interval, size: int) -> Tensor:
    return index.lo.nan_to_num(0).long() % size


def _picked(x: Interval, pick: Callable[[Tensor], Tensor], *indices: Interval) -> Interval:
    """If any index is in doubt, so is the whole result."""
    doubts = torch.stack([(index.lo != index.hi).any() for index in indices])
    return x.move(pick).unless(doubts.any())


@rule("aten::index_select")
def index_select(x: Interval, dim: int, index: Interval) -> Interval:
    if not x.shape:
        raise NoRule
    at = _positions(index, x.shape[dim]).flatten()
    return _picked(x, lambda values: values.index_select(dim, at), index)


@rule("aten::gather")
def gather(x: Interval, dim: int, index: Interval, *, sparse_grad: bool = False) -> Interval:
    if not x.shape:
        raise NoRule
    return _picked(x, lambda values: values.gather(dim, _positions(index, x.shape[dim])), index)


@rule("aten::index", "aten::_unsafe_index")
def index(x: Interval, indices: Sequence[Interval | None], *, context: Context) -> Interval:
    given = {axis: item for axis, item in enumerate(indices) if item is not None}
    if any(_may_be_a_mask(item, x.shape[axis:]) for axis, item in given.items()):
        raise NoRule
    at = [item and _positions(item, size) for item, size in zip(indices, x.shape, strict=False)]
    result = _picked(x, lambda values: torch.ops.aten.index(values, at), *given.values())
    if result.shape != context.result.shape:  # a mask that picks nothing
        raise NoRule
    return result


def _may_be_a_mask(item: Interval, shape: tuple[int, ...]) -> bool:
    """Intervals have no dtype."""
    fits = item.shape == shape[: len(item.shape)]
    return fits and (not item.constant or bool((item.lo >= 0).all() & (item.hi.amax() == 1)))


@rule("aten::embedding")
def embedding(table: Interval, rows: Interval, *_: Any) -> Interval:
    return _picked(table, lambda values: values[_positions(rows, table.shape[0])], rows)


@rule("quantized::embedding_byte")
def quantized_embedding(packed: Packed, rows: Interval, pruned_weights: bool = False) -> Interval:
    weight = torch.ops.quantized.embedding_bag_unpack(packed.params)
    at = _positions(rows, len(weight))
    scale = weight.q_per_channel_scales().double()[at, None]
    scaled = weight.int_repr()[at] * scale
    shift = weight.q_per_channel_zero_points().double()[at, None] * scale
    # The shift is stored, and comes back as a rounded quotient. The two terms may cancel.
    real = Interval.of(scaled - shift).widen(4 * U * (scaled.abs() + shift.abs()))
    return _picked(real, torch.clone, rows)
