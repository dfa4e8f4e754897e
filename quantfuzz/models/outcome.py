"""The result of a model's check as plain data, for a process that has not imported torch."""

from collections.abc import Sequence
from dataclasses import dataclass

from quantfuzz.core.backend import Backend
from quantfuzz.core.verdict import Verdict

UNCHECKED = "unchecked"  # the verdict of a layer that no conversion returned


@dataclass(frozen=True)
class Row:
    """docs/check.md describes each field."""

    name: str
    op: str
    verdict: str = UNCHECKED
    elements: int = 0
    pinned: float = 0.0
    differing: float = 0.0
    largest_difference: float = 0.0
    outside: int = 0
    no_rule: tuple[str, ...] = ()
    allowances: tuple[str, ...] = ()


@dataclass(frozen=True)
class Examined:
    verdict: Verdict
    rows: Sequence[Row]
    notes: Sequence[str]
    backend: Backend
    engine: str
    samples: int
    conversions: int
    doubt: str  # as in Result
    suspects: Sequence[tuple[str, str]]  # the verdict and the op of each
