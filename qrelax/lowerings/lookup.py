"""Picking elements by a tensor of indices. An index out of range is not checked."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from tvm import relax
from tvm.relax import op

from qrelax.builder import const
from qrelax.errors import UnsupportedError
from qrelax.lowerings._arguments import Ints, per_axis, variadic
from qrelax.lowerings.shape import flatten
from qrelax.registry import lowering
from qrelax.value import Constant, Value


def _integers(index: Value) -> relax.Expr:
    if index.dtype not in ("int32", "int64"):
        raise UnsupportedError("indexing with a mask")
    return index.expr


def take(input: Value, dim: int, index: Value) -> Value:
    """The axes of `index` take the place of `dim`. A negative index counts from the end."""
    return input.like(op.take(input.expr, _integers(index), input.axis(dim), mode="wrap"))


@lowering("aten::index_select")
def index_select(input: Value, dim: int, index: Value) -> Value:
    return take(input, dim, index if index.rank else index.reshape(1))


@lowering("aten::index", "aten::_unsafe_index")
def index_(input: Value, indices: Sequence[Value | None]) -> Value:
    """Several tensors of indices become one, into their axes flattened."""
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    first, last = min(given), max(given)
    if first == last:
        return take(input, first, given[first])
    if last - first >= len(given):
        raise UnsupportedError("tensors of indices that are not side by side")
    position = const(0, "int64")
    for axis, index in given.items():
        size = const(int(input.shape[axis]), "int64")
        offset = op.floor_mod(op.astype(_integers(index), "int64"), size)
        position = op.add(op.multiply(position, size), offset)
    return take(flatten(input, first, last), first, Value(position))


@lowering("aten::gather")
def gather(input: Value, dim: int, index: Value, sparse_grad: bool = False) -> Value:
    return input.like(op.gather_elements(input.expr, index.expr, input.axis(dim)))


@lowering("aten::embedding")
def embedding(weight: Value, indices: Value, *for_training: Any) -> Value:
    return take(weight, 0, indices)


@lowering("quantized::embedding_byte")
def quantized_embedding(weight: Any, indices: Value, pruned_weights: bool = False) -> Value:
    """Each row has its own scale, and a zero point that is no integer."""
    table = torch.ops.quantized.embedding_bag_unpack(weight)
    parts = table.int_repr(), table.q_per_channel_scales(), table.q_per_channel_zero_points()
    codes, scale, zero_point = (
        op.astype(take(Constant(part.reshape(len(table), -1)), 0, indices).expr, "float32")
        for part in parts
    )
    return Value(op.multiply(op.subtract(codes, zero_point), scale))


def _reordered(input: Value, dim: int, order: Any) -> Value:
    return take(input, dim, Value(const(order(np.arange(int(input.shape[dim]))), "int64")))


@lowering("aten::flip")
def flip(input: Value, *items: Any, dims: Sequence[int] | None = None) -> Value:
    for dim in variadic(items, dims):
        input = _reordered(input, dim, np.flip)
    return input


@lowering("aten::roll")
def roll(input: Value, shifts: Ints, dims: Ints | None = None) -> Value:
    if dims is None or not per_axis(dims, 1):
        return roll(flatten(input), shifts, 0).reshape(*input.shape)
    for shift, dim in zip(per_axis(shifts, 1), per_axis(dims, 1), strict=True):
        input = _reordered(input, dim, lambda at, shift=shift: np.roll(at, int(shift)))
    return input
