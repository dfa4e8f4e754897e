"""The outcome of one check."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import NDArray

Name = Literal[
    "pass",
    "inconclusive",
    "mismatch",
    "crash",
    "timeout",
    "unsupported",
    "compiled",
    "roundtrip-changed",
    "reference-bug",
    "harness-error",
]

OF_THE_CONVERTER = ("mismatch", "crash", "timeout")
OF_PYTORCH = ("reference-bug", "roundtrip-changed")

# Symptoms of wrong values. Rounding faults show as the first, and most others as the second.
ONE_STEP = "one-step"
VALUES = "values"


@dataclass(frozen=True)
class Verdict:
    """Public are `name`, `stage`, `explanation`, `pinned`, `allowances`, `drift` and `str()`."""

    name: Name
    explanation: str = ""
    stage: str = ""
    # The kind of failure: what was wrong in the outputs, an exception's type or a signal's name.
    symptom: str = ""
    checked_elements: int = 0
    pinned_elements: int = 0
    allowances: Mapping[str, int] = field(default_factory=dict)
    drift: float = 0.0
    proved: frozenset[int] = frozenset()  # the outputs in which a fault would have shown
    provable: bool = False  # for a failure: whether the right outputs would be a pass
    output: int | None = None  # the output that shows the failure
    sample: int = 0  # the first input that does
    bounds: tuple[NDArray[Any], NDArray[Any]] | None = field(
        default=None, compare=False, repr=False
    )
    got: NDArray[Any] | None = field(default=None, compare=False, repr=False)  # as `bounds` are
    target: str = "cpu"

    @property
    def pinned(self) -> float:
        """The share of checked elements that had exactly one allowed code."""
        return self.pinned_elements / max(self.checked_elements, 1)

    @property
    def is_finding(self) -> bool:
        return self.name in OF_THE_CONVERTER + OF_PYTORCH

    @property
    def is_failure(self) -> bool:
        return self.is_finding or self.name == "harness-error"

    def __str__(self) -> str:
        stage = f" in stage {self.stage}" if self.stage else ""
        return f"{self.name}{stage}: {self.explanation}"
