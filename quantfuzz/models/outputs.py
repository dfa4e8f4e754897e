"""Judges a model's own outputs by how far rounding can move them, and states that test's power."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from quantfuzz.models.trial import Trial
from quantfuzz.oracle.drift import Drift


@dataclass(frozen=True)
class OutputTest:
    drifts: Mapping[int, Drift]  # by output
    layered: Trial | None  # the conversion with its layers returned, if there is one

    def excess(self, trial: Trial) -> str | None:
        """Say how an output is too far from a legal result, and from that with layers returned."""
        for at, drift in self.drifts.items():
            if (got := _stacked(trial, at, drift)) is None:
                return f"output {at} is missing, or has the wrong shape"
            other = _stacked(self.layered, at, drift) if self.layered else None
            if drift.excess(got) and (text := drift.excess(got, other)):
                return f"output {at} is {text}"
        return None

    @property
    def is_blind(self) -> bool:
        return any(drift.could_hide_a_gross_fault for drift in self.drifts.values())

    @property
    def power(self) -> str:
        largest, mean, *_ = np.max([drift.bounds for drift in self.drifts.values()], 0)
        sizes = f"{largest:.3g} steps in one element, or {mean:.3g} on average"
        return f"a fault could hide that is up to {sizes}"


def _stacked(trial: Trial, at: int, drift: Drift) -> Any:
    arrays = [x[at] for x in trial.outputs if at < len(x) and x[at].shape == drift.legal.shape[1:]]
    return np.array(arrays, np.float64) if len(arrays) == len(drift.legal) else None
