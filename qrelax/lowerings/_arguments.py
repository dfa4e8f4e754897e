"""The ways in which PyTorch lets one argument be written."""

from collections.abc import Sequence
from typing import Any

import torch
from tvm import relax

from qrelax.builder import const
from qrelax.errors import UnsupportedError
from qrelax.value import Constant, Value, dtype_name

Ints = int | Sequence[int]
Scalar = float | Value  # Traced and FX graphs hold some numbers as constant tensors.


def per_axis(argument: Any, rank: int) -> list[Any]:
    """One entry for each spatial axis, where a single one stands for all."""
    items = list(argument) if isinstance(argument, Sequence) else [argument]
    return items * rank if len(items) == 1 else items


def variadic(items: tuple[Any, ...], keyword: Sequence[Any] | None) -> list[Any]:
    """The list in `f(1, 2)`, `f([1, 2])` or `f(name=[1, 2])`."""
    if keyword is not None:
        return list(keyword)
    return list(items[0] if len(items) == 1 and isinstance(items[0], Sequence) else items)


def require_float32(dtype: Any) -> None:
    if dtype is not None and dtype_name(dtype) != "float32":
        raise UnsupportedError(f"the argument dtype={dtype}")


def scaled(expr: relax.Expr, factor: float) -> relax.Expr:
    """With an argument such as `alpha`, which is mostly 1."""
    return expr if factor == 1 else relax.op.multiply(expr, const(factor))


def in_common_dtype(*operands: Scalar) -> list[relax.Expr]:
    """Two plain tensors or numbers, in the dtype to which PyTorch promotes them."""
    if any(isinstance(each, Value) and each.quantization for each in operands):
        raise UnsupportedError("a quantized operand")
    dtype = dtype_name(torch.result_type(*map(_example, operands)))
    return [_as_dtype(each, dtype) for each in operands]


def _example(operand: Scalar) -> Any:
    """Promotion looks at a tensor's dtype, and at whether it has axes."""
    if not isinstance(operand, Value) or isinstance(operand, Constant):
        return operand.data if isinstance(operand, Constant) else operand
    return torch.zeros([1] * operand.rank, dtype=getattr(torch, operand.dtype))


def _as_dtype(operand: Scalar, dtype: str) -> relax.Expr:
    if isinstance(operand, Constant) and not operand.rank:
        operand = operand.data.item()
    if not isinstance(operand, Value):
        return const(operand, dtype)
    return operand.expr if operand.dtype == dtype else relax.op.astype(operand.expr, dtype)
