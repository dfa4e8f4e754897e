"""Converters with a fault that a real converter has had: qrelax, changed from outside.

    quantfuzz run --converter benchmarks/faults.py:floors_average_pool

`FAULTS` lists them. `clean` has no fault, and `strict_base` has none under `--tolerance strict`.
"""

from hashlib import sha256

from seeded import (  # noqa: F401
    activations,
    constants,
    movement,
    optimizers,
    pools,
    quantization,
    rewrites,
    schemes,
    sizes,
    unseen,
    weights,
)
from seeded.quantization import strict_base
from seeded.seeding import FAULTS, Fault, clean

__all__ = ["FAULTS", "REPORTING", "Fault", "clean", "strict_base"]

# The half on which the generator's power is reported, and which it is never to be tuned on: the
# unseen faults, and others by the hash of their names.
_ORDER = sorted(FAULTS, key=lambda x: (not FAULTS[x].is_unseen, sha256(x.encode()).digest()))
REPORTING = frozenset(_ORDER[: len(_ORDER) // 2])

globals().update({name: fault.convert for name, fault in FAULTS.items()})
