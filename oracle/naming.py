"""What messages call the source of right values, and how they state the size of an error."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

PYTORCH, ONNX, TFLITE = "PyTorch", "ONNX's definition", "LiteRT's definition"
REFERENCE = ContextVar("reference", default=PYTORCH)
EXACT = 150.0  # In dB. float32 itself has less, so this stands for no error at all.


@contextmanager
def reference(name: str) -> Iterator[None]:
    token = REFERENCE.set(name)
    try:
        yield
    finally:
        REFERENCE.reset(token)


def percent(share: float) -> str:
    """Keep two digits, and write 120% where the format would write 1.2e+02%."""
    return f"{float(f'{100 * share:.2g}'):g}%"


def size(steps: float, parts: int = 0) -> str:
    """A float tensor has no steps. For one, a step stands for one of so many parts of its range."""
    if parts:
        return f"{percent(steps / parts)} of the range"
    return "1 step" if steps == 1 else f"{steps:.3g} steps"


def decibels(signal: float, noise: float) -> float:
    """Give the SQNR from two sums of squares. It is finite, so that JSON can hold it."""
    if noise == 0:
        return EXACT
    if not (math.isfinite(noise) and signal > 0):
        return -EXACT
    return round(min(max(10 * math.log10(signal / noise), -EXACT), EXACT), 2)
