"""Reads a layer's numbers and settings, and adds nothing to the module in doing so."""

from dataclasses import dataclass

import torch

from qrelax.lowerings._arguments import per_axis
from qrelax.qdq import broadcastable
from qrelax.value import Constant, Quantization, Value
from seeded import layers, patterns
from seeded.layers import CONV
from seeded.patterns import is_a
from seeded.seeding import Call

MATMUL = "aten::(matmul|mm|bmm)|quantized::matmul"
SOFTMAX = "aten::(_?softmax|special_softmax)|quantized::softmax"


@dataclass(frozen=True)
class Stored:
    """A constant of integer codes: their distance from the zero point, and its scales."""

    steps: torch.Tensor
    scales: torch.Tensor

    @staticmethod
    def of(codes: torch.Tensor, grid: Quantization) -> "Stored":
        scales, zero_points = broadcastable(grid, codes.dim())
        return Stored(codes.float() - zero_points, scales)


def _stored(call: Call, value: Value | None) -> Stored | None:
    made = patterns.maker(call, value, ".*::dequantize(_per_tensor|_per_channel)?")
    if not (made and isinstance(made[0], Constant)) or made[0].data.is_floating_point():
        return None
    if made[0].quantization:
        return Stored.of(made[0].data, made[0].quantization)
    if made.name == "aten::dequantize":
        return None
    scale, zero_point = (patterns.numbers(call, made[at] or 0) for at in (1, 2))
    if scale is None or zero_point is None:
        return None
    axis = made[0].axis(made["axis"]) if "channel" in made.name else None
    grid = Quantization(scale.tolist(), zero_point.tolist(), made[0].dtype, axis)
    return Stored.of(made[0].data, grid)


def weight_of(layer: Call) -> Stored | None:
    if not layers.packed_key(layer):
        return _stored(layer, layer["weight"])
    weight = layers.unpacked(layer)[0]
    grid = Quantization.of(weight)
    return grid and Stored.of(weight.int_repr(), grid)


def bias_numbers(layer: Call) -> torch.Tensor | None:
    if layers.packed_key(layer):
        bias = layers.unpacked(layer)[1]
        return None if bias is None else bias.detach()
    stored = _stored(layer, layer["bias"])
    return stored.steps * stored.scales if stored else patterns.numbers(layer, layer["bias"])


def has_bias(layer: Call) -> bool:
    if not layers.packed_key(layer):
        return layer["bias"] is not None
    bias = layers.unpacked(layer)[1]
    return bias is not None and bool(bias.any())  # a packed layer may hold zeros for none


def is_conv(call: Call, *ranks: int) -> bool:
    """A forward convolution, of one of these ranks if any are given."""
    is_forward = is_a(call, CONV) and not layers.is_transposed(call)
    return is_forward and (not ranks or layers.spatial_rank(call) in ranks)


def setting(conv: Call, name: str) -> list[int] | None:
    """Its stride, padding or dilation on each axis. A padding that is a word has none."""
    key, rank = layers.packed_key(conv), layers.spatial_rank(conv)
    given = getattr(conv[key], name)()[-rank:] if key else conv[name]
    return None if isinstance(given, str) else [int(each) for each in per_axis(given, rank)]


def groups_of(conv: Call) -> int:
    key = layers.packed_key(conv)
    return int(conv[key].groups() if key else conv["groups"])


def precision(call: Call, value: Value) -> str:
    """Of an operand, before qrelax widened it for the op."""
    return value.dtype if value.is_narrow else call.trail.casts.get(value, value).dtype
