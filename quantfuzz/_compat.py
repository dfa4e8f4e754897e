"""The private and version-dependent PyTorch APIs that the harness uses."""

import pkgutil
from typing import Any

from quantfuzz.generators._compat import jit as jit_name

__all__ = ["jit", "jit_name", "tree_map"]

IMPORT_TREE_LEAVES = "from torch.utils._pytree import tree_leaves"


def jit(function: str) -> Any:
    """A TorchScript function, public or not."""
    return pkgutil.resolve_name(jit_name(function))


def tree_map(function: Any, tree: Any) -> Any:
    from torch.utils._pytree import tree_map

    return tree_map(function, tree)
