"""Sums, means and norms."""

from typing import Any

from tvm.relax import op

from qrelax.errors import UnsupportedError
from qrelax.lowerings._arguments import Ints, per_axis, require_float32
from qrelax.qdq import quantize_like, real
from qrelax.registry import lowering
from qrelax.value import Value


@lowering("aten::mean", function=op.mean)
@lowering("aten::sum", function=op.sum)
def reduce(
    input: Value,
    dim: Ints | None = None,
    keepdim: bool = False,
    dtype: Any = None,
    *,
    function: Any,
) -> Value:
    require_float32(dtype)
    if input.rank == 0:
        return input
    # No dimensions at all means every dimension.
    axes = sorted(input.axis(each) for each in per_axis(() if dim is None else dim, 1)) or None
    return quantize_like(Value(function(real(input).expr, axes, bool(keepdim))), input)


@lowering("aten::linalg_vector_norm")
def vector_norm(
    input: Value, ord: float = 2, dim: Ints | None = None, keepdim: bool = False, dtype: Any = None
) -> Value:
    if ord not in (1, 2):
        raise UnsupportedError(f"the norm of order {ord}")
    terms = (op.abs if ord == 1 else op.square)(real(input).expr)
    total = reduce(Value(terms), dim, keepdim, dtype, function=op.sum)
    return total if ord == 1 else Value(op.sqrt(total.expr))


@lowering("aten::norm")
def norm(input: Value, p: float = 2, dim: Ints | None = None, keepdim: bool = False) -> Value:
    return vector_norm(input, p, dim, keepdim)
