"""Faults in partial tiles and in narrow sums."""

import torch
from tvm import relax
from tvm.relax import op

from qrelax import floats
from qrelax.builder import const
from qrelax.qdq import real
from qrelax.value import Constant, Value
from quantfuzz.generators.graph import HALVES
from seeded import layers, patterns
from seeded.layers import CONV, CONV_OPS
from seeded.optimizers.reading import convolved
from seeded.seeding import Call, fault, lower, lowers
from seeded.unseen.reading import (
    MATMUL,
    SOFTMAX,
    groups_of,
    has_bias,
    is_conv,
    precision,
    setting,
    weight_of,
)

_TILE, _ROWS = 32, 16


def _lost(total: relax.Expr, bits: int) -> relax.Expr:
    """How far a sum falls when it wraps around in a signed integer."""
    turns = op.floor(op.add(op.divide(total, const(2.0**bits)), const(0.5)))
    return op.multiply(turns, const(2.0**bits))


@fault("tflite-micro#3598", ("linear", *CONV_OPS))
@lowers(CONV, "aten::linear")
def sums_int16_without_bias_in_32_bits(call: Call) -> Value | None:
    """A layer on int16 codes sums in an int32 if it has no bias, which a long row overflows."""
    codes = patterns.codes_of(call, call[0])
    if not codes or codes.value.dtype != "int16" or layers.is_transposed(call) or has_bias(call):
        return None
    weight = weight_of(call)
    if not weight or weight.steps.dim() < 2 or weight.scales.dim() not in (0, weight.steps.dim()):
        return None
    if weight.steps.abs().flatten(1).sum(1).max() * (2**15 + abs(codes.zero_point)) < 2**31:
        return None
    step = const(
        (weight.scales * codes.scale).reshape(-1, *[1] * layers.spatial_rank(call)).numpy()
    )
    result = call.right().expr
    return Value(op.subtract(result, op.multiply(_lost(op.divide(result, step), 32), step)))


@fault("ncnn#717", ("conv2d",))
@lowers(CONV)
def sums_3x3_window_in_16_bits(call: Call) -> Value | None:
    """An 8-bit 3x3 convolution of stride 1 sums the window of each channel in an int16."""
    codes = patterns.codes_of(call, call[0]) if is_conv(call, 2) else None
    if not codes or codes.value.dtype not in ("uint8", "int8") or groups_of(call) != 1:
        return None
    weight, padding = weight_of(call), setting(call, "padding")
    if not weight or weight.steps.shape[2:] != (3, 3):
        return None
    if any(setting(call, name) != [1, 1] for name in ("stride", "dilation")):
        return None
    info = torch.iinfo(getattr(torch, codes.value.dtype))
    reach = max(info.max - codes.zero_point, codes.zero_point - info.min)
    if weight.steps.abs().sum((2, 3)).max() * reach < 2**15:
        return None
    outputs, inputs = weight.steps.shape[:2]
    steps = Value(op.round(op.divide(real(call[0]).expr, const(codes.scale))))
    # One group for each input channel keeps the windows apart, and a 1x1 adds up their losses.
    apart = Constant(weight.steps.transpose(0, 1).reshape(-1, 1, 3, 3).contiguous())
    windows = lower("aten::conv2d", steps, apart, None, 1, padding or call["padding"], 1, inputs)
    together = torch.eye(outputs).repeat(1, inputs)[..., None, None] * weight.scales * codes.scale
    lost = lower("aten::conv2d", Value(_lost(windows.expr, 16)), Constant(together))
    return patterns.finished(call, op.subtract(convolved(call, call[0]).expr, lost.expr))


@fault("tt-metal#4599", ("softmax",))
@lowers(SOFTMAX)
def pads_softmax_tile_with_zeros(call: Call) -> Value | None:
    """A bfloat16 softmax along the last axis counts the zeros that fill its last tile of 32."""
    x = call[0]
    if precision(call, x) != "bfloat16" or not x.rank or x.axis(call["dim"]) != x.rank - 1:
        return None
    if not isinstance(size := x.shape[-1], int) or size % _TILE == 0:
        return None
    padded = lower("aten::constant_pad_nd", x, [0, -size % _TILE])
    return lower("aten::slice", call.right(padded), -1, 0, size)


@fault("Fuser#3963", ("matmul", "linear"))
@lowers(MATMUL, "aten::linear")
def stores_whole_blocks_of_rows(call: Call) -> Value | None:
    """A product of two matrices of halves gets the rows past its last whole block of 16 wrong."""
    if precision(call, call[0]) not in HALVES or (call[0].rank, call[1].rank) != (2, 2):
        return None
    if not isinstance(rows := call[0].shape[0], int) or rows < _ROWS or rows % _ROWS == 0:
        return None
    # The report does not say what they hold, so here they are zeros.
    result = call.right()
    kept = patterns.zeroed_from(floats.widened(result), -2, rows - rows % _ROWS)
    return floats.narrowed(kept, result.dtype)
