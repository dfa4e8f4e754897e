"""The private PyTorch APIs that the oracle uses."""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

__all__ = ["TorchDispatchMode", "tree_leaves"]


def op_name(op: Any) -> str:
    """`namespace::name`, without the overload."""
    return str(op._schema.name)


def writes_elements(op: Any) -> bool:
    return bool(op._schema.is_mutable) and torch.Tag.inplace_view not in op.tags


def argument_names(op: Any) -> list[str]:
    return [argument.name for argument in op._schema.arguments]
