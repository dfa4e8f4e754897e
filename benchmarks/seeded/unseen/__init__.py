"""Held-out faults. Whoever changes the generator must not read them, or they measure nothing."""

from seeded.unseen import arguments, constants, fusions, rewrites, sizes  # noqa: F401
