"""The private PyTorch APIs that the oracle uses."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

__all__ = ["DispatchMode", "tree_leaves", "tree_map"]


class DispatchMode(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # the guard imports torch._dynamo, and slows every op down


@cache
def op_name(op: Any) -> str:
    """`namespace::name`, without the overload."""
    return str(op._schema.name)


@cache
def is_mutable(op: Any) -> bool:
    return bool(op._schema.is_mutable)


@cache
def writes_elements(op: Any) -> bool:
    return is_mutable(op) and torch.Tag.inplace_view not in op.tags


def call(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    return op(*callable_args(op, args), **kwargs)


def callable_args(op: Any, args: Sequence[Any]) -> Sequence[Any]:
    """A mode sees some scalar tensors as numbers, which only aten's own ops take back."""
    if op.namespace == "aten":
        return args
    return [
        torch.tensor(arg, dtype=torch.float64) if wanted and isinstance(arg, int | float) else arg
        for arg, wanted in zip(args, _takes_tensor(op), strict=False)
    ]


@cache
def _takes_tensor(op: Any) -> list[bool]:
    return [str(argument.type) == "Tensor" for argument in op._schema.arguments]


@cache
def argument_names(op: Any) -> list[str]:
    return [argument.name for argument in op._schema.arguments]
