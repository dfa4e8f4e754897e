"""Numbers for inputs and weights. Hypothesis draws a seed and a pattern, and numpy fills in."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from quantfuzz.generators.arrays import Shape
from quantfuzz.generators.graph import Quantization

Floats = NDArray[np.float64]

SAMPLES = 32  # one more input costs microseconds, and one more compile a fifth of a second
CALIBRATION_SAMPLES = 6  # each costs a pass through every observer

# Each gives values within [-1, 1].
DISTRIBUTIONS: dict[str, Callable[[Generator, Shape], Floats]] = {
    "uniform": lambda rng, shape: rng.uniform(-1, 1, shape),
    "normal": lambda rng, shape: rng.normal(0, 0.35, shape).clip(-1, 1),
    "positive": lambda rng, shape: rng.uniform(0, 1, shape),
    "skewed": lambda rng, shape: rng.uniform(-0.25, 1, shape),
}
WEIGHT_PATTERNS: dict[str, Callable[[Generator, Shape], Floats]] = {
    **DISTRIBUTIONS,
    "sparse": lambda rng, shape: rng.uniform(-1, 1, shape) * (rng.random(shape) < 0.6),
    "rails": lambda rng, shape: rng.choice([-1.0, 1.0], shape),
    "constant": lambda rng, shape: np.ones(shape),
}


def with_edge_cases(
    rng: Generator, ordinary: Floats, quantization: Quantization, wild: bool
) -> Floats:
    """Replace the last samples by the kinds of input that break converters.

    Only `wild` inputs go past the int32 range of steps. Were they in every case, one bug in
    saturation would fail them all.
    """
    shape = ordinary.shape[1:]
    scale, zero_point = quantization.scale, quantization.zero_point
    low, high = ((code - zero_point) * scale for code in quantization.code_range)
    reach = max(-low, high)

    def sprinkled(values: Floats, share: float) -> Floats:
        return np.where(rng.random(shape) < share, values, rng.permutation(ordinary)[0])

    def ties() -> Floats:
        return (np.floor(rng.uniform(low, high, shape) / scale) + 0.5) * scale

    signs = rng.choice([-1.0, 1.0], shape)
    edge_cases = [
        np.zeros(shape),
        np.full(shape, rng.uniform(low, high)),
        np.full(shape, high),
        sprinkled(np.zeros(shape), 0.8),
        rng.choice([low, high], shape),
        ties(),
        ties() + signs * scale * 2.0 ** rng.integers(-12, -2, shape),
        sprinkled(signs * reach * rng.uniform(1, 4, shape), 0.5),
    ]
    if wild:
        edge_cases.append(sprinkled(signs * reach * 10.0 ** rng.integers(1, 13, shape), 0.3))
        edge_cases.append(sprinkled(signs * np.inf, 0.3))
    return np.concatenate([ordinary[: -len(edge_cases)], np.stack(edge_cases)])
