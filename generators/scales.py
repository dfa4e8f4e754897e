"""Draws scales and zero points: mostly fitted to the data, sometimes awkward on purpose."""

import math
from dataclasses import dataclass

import numpy as np

from quantfuzz.generators.arrays import Array, Shape
from quantfuzz.generators.drawing import Call, Draw, Tensor
from quantfuzz.generators.graph import CODE_RANGES, Quantization, WeightQuantization
from quantfuzz.generators.values import WEIGHT_PATTERNS, Floats

_POLICIES = (
    *["fitted"] * 12,
    *["power_of_two", "symmetric", "loose", "tight"] * 2,
    "low_rail",
    "high_rail",
)


def _clipped(scale: float) -> float:
    """Within what float32 kernels can multiply three of."""
    return float(f"{min(max(scale, 1e-9), 1e9):.6g}")


@dataclass(frozen=True)
class GridPlan:
    """What is chosen of a tensor's quantization before its values are known."""

    dtype: str
    low: int
    high: int
    policy: str

    def quantization(self, scale: float, zero_point: int) -> Quantization:
        lowest, highest = CODE_RANGES[self.dtype]
        return Quantization(
            scale=scale,
            zero_point=min(zero_point, self.high),
            dtype="int8" if self.dtype == "int8" else "uint8",
            quant_min=None if self.low == lowest else self.low,
            quant_max=None if self.high == highest else self.high,
        )

    @property
    def middle(self) -> int:
        return (self.low + self.high + 1) // 2

    def foreseen(self) -> Quantization:
        """One that a predicate sees as it will most likely see the fitted one."""
        return self.quantization(1.0, self.middle if self.policy == "symmetric" else self.low)


def draw_plan(d: Draw, dtype: str, narrow_ranges: bool) -> GridPlan:
    low, high = CODE_RANGES[dtype]
    if narrow_ranges and d.chance(0.25):
        low, high = d.choice([(low // 2, high // 2), (low + 1, high), (low + 3, high - 60)])
    return GridPlan(dtype, low, high, d.choice(_POLICIES))


def draw_quantization(d: Draw, values: Floats, plan: GridPlan) -> Quantization:
    """Parameters for a tensor that takes these values."""
    low, high, policy = plan.low, plan.high, plan.policy
    least, most = min(float(values.min()), 0.0), max(float(values.max()), 0.0)
    if policy == "symmetric":
        least, most = -max(most, -least), max(most, -least)
    # A zero point of 0 hides any confusion of a code with its value, and a ReLU's result gets one.
    elif policy == "fitted" and least == 0 and d.chance(0.5):
        least = -most * d.real(0.05, 0.5)
    # A rail is only chosen on the side that leaves some of the signal.
    elif policy == "low_rail" and most > -least / 2:
        least = 0.0
    elif policy == "high_rail" and -least > most / 2:
        most = 0.0
    scale = (most - least or 1.0) / (high - low)
    zero_point = plan.middle if policy == "symmetric" else low + round(-least / scale)
    if policy == "loose":
        scale, zero_point = scale * d.real(2, 6), d.integer(low + 20, high - 20)
    elif policy == "tight":
        scale *= d.real(0.5, 0.9)
    elif d.chance(0.01):
        scale *= 1e-8  # the result in steps then overflows an int32
    scale = _clipped(scale)
    scale = 2.0 ** math.ceil(math.log2(scale)) if policy == "power_of_two" else scale
    return plan.quantization(scale, zero_point)


def fake_quantize(values: Floats, quantization: Quantization | None) -> Floats:
    if quantization is None:
        return values
    scale, zero_point = quantization.scale, quantization.zero_point
    codes = np.clip(np.rint(values / scale) + zero_point, *quantization.code_range)
    return np.asarray((codes - zero_point) * scale)


def draw_weights(d: Draw, x: Tensor, shape: Shape, channel_axis: int, channels: int) -> Call:
    """An int8 weight, on its grid, and a bias for `channels` results about as large as `x`."""
    rng = d.rng()
    per_channel = d.chance(0.5)
    count = shape[channel_axis] if per_channel else 1
    gain = 1e-6 if d.chance(0.02) else 1.0  # the bias in accumulator units then overflows an int32
    fan_in = math.prod(shape) / channels
    drawn = gain * rng.uniform(0.4, 1.6, count) / (64 * math.sqrt(fan_in))
    scales: Floats = np.array([_clipped(scale) for scale in drawn])
    if d.chance(0.15):
        scales = np.asarray(2.0 ** np.round(np.log2(scales)), dtype=np.float64)
    zero_points = rng.integers(-40, 41, count) if d.chance(0.15) else np.zeros(count, dtype=int)
    along_axis = [-1 if axis == channel_axis else 1 for axis in range(len(shape))]
    pattern = WEIGHT_PATTERNS[d.choice(["uniform", "uniform", "normal", *WEIGHT_PATTERNS])]
    # Without VNNI, x86 kernels are right only if weights or activations keep to 7 bits.
    reach = d.choice([64, 128])
    codes = np.rint(pattern(rng, shape) * (reach - 0.4)).clip(-reach, reach - 1)
    weight = (codes - zero_points.reshape(along_axis)) * scales.reshape(along_axis)
    parameters = {"weight": Array(weight)}
    if d.chance(0.7):
        parameters["bias"] = Array(rng.normal(0, 0.25 * x.magnitude, channels))
    quantization = WeightQuantization(
        scales=tuple(scales.tolist()),
        zero_points=tuple(zero_points.tolist()),
        axis=channel_axis if per_channel else None,
        int32_bias="bias" in parameters and gain == 1 and d.chance(0.2),
    )
    return Call(parameters=parameters, weight_quantization=quantization)
