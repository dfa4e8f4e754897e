"""Converters with a fault that a real converter has had: qrelax, changed from outside.

    quantfuzz run --converter benchmarks/faults.py:floors_average_pool

`FAULTS` lists them. `clean` has no fault, and `strict_base` has none under `--tolerance strict`.
"""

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
    weights,
)
from seeded.quantization import strict_base
from seeded.seeding import FAULTS, Fault, clean

__all__ = ["FAULTS", "Fault", "clean", "strict_base"]

globals().update({name: fault.convert for name, fault in FAULTS.items()})
