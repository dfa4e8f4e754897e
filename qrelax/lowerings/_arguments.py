"""The ways in which PyTorch lets one argument be written."""

from collections.abc import Sequence
from typing import Any

from qrelax.errors import UnsupportedError
from qrelax.value import Value, dtype_name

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
