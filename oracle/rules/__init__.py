"""One rule per op: the interval of its result, given those of its operands, in real numbers.

Each adds the error that any reasonable implementation can have. docs/oracle.md lists them.
"""

from quantfuzz.oracle.rules import (  # noqa: F401  Each fills the table.
    activations,
    arithmetic,
    attention,
    blocks,
    elementary,
    lookups,
    masks,
    microscaling,
    movement,
    normalization,
    pooling,
    products,
    quantization,
    recurrent,
    reductions,
    resampling,
)
from quantfuzz.oracle.rules.table import RULES

__all__ = ["RULES"]
