"""Counts an output's pinned and live elements, which say whether a fault would have shown."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from quantfuzz.oracle import precision
from quantfuzz.oracle.interval import Interval
from quantfuzz.oracle.readings import Reading

# Tensors with extreme scales are often all pinned, yet blind to bugs. None with this share was.
MIN_LIVE_SHARE = 0.1
_CODE_PARTS = 255  # a wider code is sharp when it is known as well as one of 8 bits


@dataclass(frozen=True)
class Evidence:
    checked: int = 0
    pinned: int = 0  # with exactly one allowed code
    sharp: int = 0  # pinned, but for the further steps that the tolerance adds on each side
    # Sharp, off the rails, not the same for every input, and outside the envelope if doubled.
    live: int = 0

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            self.checked + other.checked,
            self.pinned + other.pinned,
            self.sharp + other.sharp,
            self.live + other.live,
        )

    @property
    def proves_something(self) -> bool:
        return self.live > 0 and self.live >= MIN_LIVE_SHARE * self.checked

    @property
    def is_loose(self) -> bool:
        return self.sharp < MIN_LIVE_SHARE * self.checked


def step_sizes(reference: Tensor) -> Tensor:
    """One step of the tensor on each input, in the units of its values."""
    if not reference.is_floating_point():
        return torch.ones(())
    finite = reference.double().nan_to_num(0, 0, 0).reshape(len(reference), -1)
    spans = finite.amax(1).clamp(min=0) - finite.amin(1).clamp(max=0)
    # Not the range over all inputs, where one far out of range would make the rest look sharp.
    spans = spans.clamp(min=float(spans[spans > 0].median().nan_to_num(0)))
    return spans.reshape(-1, *[1] * (reference.dim() - 1)) / precision.of(reference.dtype).parts


def weigh(
    reading: Reading, allowed: Interval, reference: Tensor, steps: int, must_vary: bool = True
) -> Evidence:
    lo, hi = allowed.lo, allowed.hi
    pinned, width = lo == hi, hi - lo
    if grid := reading.grid:
        if grid.float8:
            sharp = pinned | (width <= 2 * steps * grid.spacing(allowed.magnitude))
        else:
            sharp = width <= max(2 * steps, math.ceil((grid.high - grid.low) / _CODE_PARTS) - 1)
        zero = grid.parameters(len(reading.ref.shape))[1]
        telling = (lo != grid.low) & (lo != grid.high)
    else:
        sharp = pinned = pinned | (width < step_sizes(reference))
        zero, telling = torch.zeros(()), lo.isfinite()
    # An interval holds its own middle doubled exactly if it holds zero.
    telling &= (lo > zero) | (hi < zero)
    # Two inputs differ where their intervals do not meet.
    varies = lo.where(sharp, -torch.inf).amax(0) > hi.where(sharp, torch.inf).amin(0)
    live = sharp & telling & (varies | (not must_vary))
    counts = (int(mask.count_nonzero()) for mask in (pinned, sharp, live))
    return Evidence(lo.numel(), *counts)
