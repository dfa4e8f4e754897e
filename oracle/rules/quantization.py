"""Ops that quantize or dequantize, natively or decomposed."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from quantfuzz.oracle.grid import Grid, dequantize, quantize
from quantfuzz.oracle.interval import Interval
from quantfuzz.oracle.rules.table import Context, known, rule

NATIVE_DEQUANTIZE = "aten::dequantize"
DECOMPOSED_QUANTIZE, DECOMPOSED_DEQUANTIZE = (
    (f"quantized_decomposed::{verb}_per_tensor", f"quantized_decomposed::{verb}_per_channel")
    for verb in ("quantize", "dequantize")
)


def decomposed_grid(args: Sequence[Any], elements: Callable[[Any], Tensor]) -> Grid:
    """The grid of a decomposed op, from the arguments after its input."""

    def numbers(value: Any) -> tuple[float, ...]:
        return (
            (value,)
            if isinstance(value, int | float)
            else tuple(elements(value).flatten().tolist())
        )

    scales, zero_points, *axis, low, high, _ = args
    zeros = (0,) * len(numbers(scales))
    return Grid(
        numbers(scales),
        zeros if zero_points is None else numbers(zero_points),
        int(numbers(low)[0]),
        int(numbers(high)[0]),
        *axis,
    )


@rule(NATIVE_DEQUANTIZE, "aten::quantize_per_tensor", "aten::quantize_per_channel")
@rule("aten::int_repr", "aten::_make_per_tensor_quantized_tensor", on_codes=True)
def native(x: Interval, *_: Any) -> Interval:
    """The walk itself dequantizes operands and quantizes results."""
    return x


@rule(*DECOMPOSED_QUANTIZE)
def decomposed_quantize(x: Interval, *args: Any, context: Context) -> Interval:
    codes = quantize(x, decomposed_grid(args, known), context.tolerance, ties_to_even=True)
    # NaN passes a clamp, so its code need not even lie between quant_min and quant_max.
    nan, limits = x.lo.isnan(), torch.iinfo(context.result.dtype)
    return Interval(codes.lo.masked_fill(nan, limits.min), codes.hi.masked_fill(nan, limits.max))


@rule(*DECOMPOSED_DEQUANTIZE)
def decomposed_dequantize(x: Interval, *args: Any, out_dtype: Any = None) -> Interval:
    return dequantize(x, decomposed_grid(args, known))
