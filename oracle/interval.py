"""Interval arithmetic on float64 tensors. NaN at either end means that anything is allowed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import torch
from torch import Tensor

U = 2.0**-24  # the relative error of one float32 rounding
TINY = 2.0**-126  # below this, float32 loses precision or is flushed to zero
HUGE = float(torch.finfo(torch.float32).max)


@dataclass(frozen=True)
class Interval:
    lo: Tensor
    hi: Tensor
    constant: bool = False  # the same for every input, and so without an axis of samples
    # The spacing of the grid that the values came from, if any. It broadcasts to their shape.
    step: Tensor | None = None
    terms: int = 0  # for a sum of products, how many; `step` is then the accumulator's

    @staticmethod
    def of(value: "Interval | Tensor | float") -> "Interval":
        if isinstance(value, Interval):
            return value
        point = torch.as_tensor(value, dtype=torch.float64)
        return Interval(point, point, constant=True)

    @staticmethod
    def hull(*values: Tensor) -> "Interval":
        return Interval(reduce(torch.minimum, values), reduce(torch.maximum, values))

    @staticmethod
    def anything(shape: tuple[int, ...]) -> "Interval":
        nan = torch.full(shape, torch.nan, dtype=torch.float64)
        return Interval(nan, nan)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.lo.shape)

    @property
    def mid(self) -> Tensor:
        return (self.lo + self.hi) / 2

    @property
    def radius(self) -> Tensor:
        return (self.hi - self.lo) / 2

    @property
    def magnitude(self) -> Tensor:
        return torch.maximum(self.lo.abs(), self.hi.abs())

    def contains(self, value: Tensor) -> Tensor:
        return ((self.lo <= value) & (value <= self.hi)) | self.lo.isnan()

    def distance(self, value: Tensor) -> Tensor:
        """How far outside the value is. NaN is infinitely far."""
        return torch.maximum(self.lo - value, value - self.hi).nan_to_num(torch.inf).clamp(min=0)

    def map(self, rising: Callable[[Tensor], Tensor]) -> "Interval":
        """The image under a function that never falls."""
        return Interval(rising(self.lo), rising(self.hi))

    def move(self, pick: Callable[[Tensor], Tensor]) -> "Interval":
        """The image under a function that only picks elements, which stay on their grid."""
        uniform = self.step is not None and self.step.numel() == 1
        step = self.step.reshape(()) if self.step is not None and uniform else None
        return replace(self, lo=pick(self.lo), hi=pick(self.hi), step=step)

    def through(self, function: Callable[[Tensor], Tensor], turn: float) -> "Interval":
        """The image under a function that is monotone on each side of `turn`."""
        nearest = self.lo.clamp(min=turn).minimum(self.hi)
        return Interval.hull(function(self.lo), function(self.hi), function(nearest))

    def widen(self, error: Tensor | float) -> "Interval":
        return Interval(self.lo - (error + TINY), self.hi + (error + TINY))

    def rounded(self, times: float) -> "Interval":
        """After that many float32 roundings. An infinite end stays as it is."""
        down, up = 1 - times * U, 1 + times * U
        lo = torch.minimum(self.lo * down, self.lo * up)
        hi = torch.maximum(self.hi * down, self.hi * up)
        return Interval(lo - TINY, hi + TINY)

    def unless(self, unknown: Tensor) -> "Interval":
        lo, hi = (torch.where(unknown, torch.nan, end) for end in (self.lo, self.hi))
        return replace(self, lo=lo, hi=hi)

    def __neg__(self) -> "Interval":
        return Interval(-self.hi, -self.lo)

    def __add__(self, other: "Interval") -> "Interval":
        return Interval(self.lo + other.lo, self.hi + other.hi)

    def __sub__(self, other: "Interval") -> "Interval":
        return self + -other

    def __mul__(self, other: "Interval") -> "Interval":
        return Interval.hull(*(a * b for a in (self.lo, self.hi) for b in (other.lo, other.hi)))

    def reciprocal(self) -> "Interval":
        return Interval(1 / self.hi, 1 / self.lo).unless((self.lo <= 0) & (self.hi >= 0))

    def square(self) -> "Interval":
        return self.through(torch.square, 0)
