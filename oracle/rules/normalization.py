"""Batch norm, layer norm and softmax."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from quantfuzz.oracle.interval import HUGE, Interval, U
from quantfuzz.oracle.rules.table import NoRule, rule

Parameter = Interval | None


def _inverse_root(variance: Interval, eps: float) -> Interval:
    return variance.map(lambda value: (value.clamp(min=0) + eps).sqrt()).reciprocal()


@rule("aten::native_batch_norm", "aten::_native_batch_norm_legit")
def batch_norm(
    x: Interval,
    weight: Parameter,
    bias: Parameter,
    mean: Parameter,
    variance: Parameter,
    training: bool,
    momentum: float,
    eps: float,
) -> Interval:
    if training or mean is None or variance is None:
        raise NoRule

    def per_channel(parameter: Interval) -> Interval:
        return parameter.map(lambda values: values.reshape(-1, *[1] * (len(x.shape) - 2)))

    factor = per_channel(_inverse_root(variance, eps) * (weight or Interval.of(1)))
    # Kernels fold all into one factor and one shift. The factor takes up to six roundings, and
    # the three terms, which may cancel, two more each.
    terms = (x * factor, -per_channel(mean) * factor, per_channel(bias or Interval.of(0)))
    return terms[0].rounded(8) + terms[1].rounded(8) + terms[2].rounded(8)


@rule("aten::_native_batch_norm_legit_no_training")
def batch_norm_in_evaluation(x: Interval, *rest: Any) -> Interval:
    weight, bias, mean, variance, momentum, eps = rest
    return batch_norm(x, weight, bias, mean, variance, False, momentum, eps)


_QUANTIZED_BATCH_NORMS = [f"quantized::batch_norm{axes}" for axes in ("", "1d", "2d", "3d")]


@rule(*_QUANTIZED_BATCH_NORMS, "aten::quantized_batch_norm")
@rule(*(f"{name}_relu" for name in _QUANTIZED_BATCH_NORMS), then=torch.relu)
def quantized_batch_norm(x: Interval, *rest: Any) -> Interval:
    weight, bias, mean, variance, eps, *_ = rest
    return batch_norm(x, weight, bias, mean, variance, False, 0, eps)


@rule("aten::native_layer_norm", "quantized::layer_norm")
def layer_norm(
    x: Interval, shape: Sequence[int], weight: Parameter, bias: Parameter, eps: float, *_: Any
) -> Interval:
    terms, most = math.prod(shape), x.magnitude
    if x.step is not None:
        # The zero point cancels, so a kernel may sum the codes themselves, which reach 255.
        most = most.maximum(255 * x.step)

    def mean(values: Tensor) -> Tensor:
        return values.mean(list(range(-len(shape), 0)), keepdim=True)

    # A mean rounds once per term. `x * rstd - mean * rstd` is a legal order, and cancels.
    deviation = (x - x.map(mean)).widen((terms + 4) * U * (most + mean(most)))
    # So does the one-pass variance, `mean(x^2) - mean(x)^2`, with its three sums' errors.
    power = mean(most**2)
    variance = deviation.square().map(mean).widen(3 * (terms + 4) * U * power)
    scaled = deviation * _inverse_root(variance, eps) * (weight or Interval.of(1))
    result = scaled.rounded(terms + 8) + (bias or Interval.of(0)).rounded(4)
    return result.unless(power * terms > HUGE)


@rule("aten::_softmax", "aten::_safe_softmax", "quantized::softmax")
def softmax(x: Interval, dim: int, *_: Any) -> Interval:
    # Subtracting the maximum rounds each exponent by an amount that follows the largest input.
    x = x.widen(4 * U * x.magnitude.amax(dim, keepdim=True))
    top = x.hi.amax(dim, keepdim=True)
    lo, hi = (x.lo - top).exp(), (x.hi - top).exp()
    # An element is least when it is low and all others are high. Taking it out of the float64
    # sum cancels, hence the margin.
    total_hi, total_lo = hi.sum(dim, keepdim=True), lo.sum(dim, keepdim=True)
    least = lo / (lo + (total_hi - hi) + 1e-15 * total_hi)
    most = hi / (hi + (total_lo - lo - 1e-15 * total_lo).clamp(min=0))
    # The sum rounds once per term, and exp and the quotient take up to eight roundings.
    return Interval(least, most).rounded(x.shape[dim] + 8)
