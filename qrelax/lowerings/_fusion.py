"""Keeps apart what the GPU schedules of TVM 0.27 get wrong once it is fused."""

import math
from typing import Any

from tvm import relax
from tvm.relax import op

from qrelax import sizes
from qrelax.value import Value


def unfused(expr: relax.Expr) -> relax.Expr:
    """FuseOps joins nothing to an op across these reshapes, which cost no copy."""
    result = Value(expr)
    flat = op.reshape(result.expr, [sizes.to_tvm(math.prod(result.shape))])
    return op.reshape(flat, [sizes.to_tvm(size) for size in result.shape])


def reduction(expr: relax.Expr, terms: Any) -> relax.Expr:
    """Where a reduction has one term, dlight applies the ops that are fused behind it twice."""
    return unfused(expr) if isinstance(terms, int) and terms == 1 else expr
