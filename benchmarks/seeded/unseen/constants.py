"""Faults in constants that are cached, or that several ops share."""

from typing import Any

import torch
from tvm.relax import op

from qrelax.builder import const
from qrelax.qdq import quantize_like
from qrelax.value import Constant, Value
from quantfuzz.core.job import Job
from seeded import layers, patterns
from seeded.layers import CONV, CONV_OPS
from seeded.optimizers.constants import storing_views
from seeded.optimizers.reading import Model, convolved, foresees
from seeded.patterns import is_a, source
from seeded.seeding import Call, fault, lowers
from seeded.unseen.reading import bias_numbers, is_conv, weight_of

_BINARY = "aten::(add|sub|mul|div)|quantized::(add|mul)(_relu)?"
_SAME_SCALE = 1e-5  # an absolute bound, though the scales of biases are often smaller


@fault("litert-torch#1061")
def caches_views_by_their_copy(job: Job) -> Any:
    """Constant views of one shape are copied to one address, so the first stands for them all."""
    cache: dict[Any, torch.Tensor] = {}
    return storing_views(job, lambda view: cache.setdefault((view.shape, view.dtype), view))


def _bias_folded_into(shared: torch.Tensor, add: Call, model: Model) -> torch.Tensor | None:
    """That of the convolution to whose result `add` adds this constant."""
    if not is_a(add, "aten::add|quantized::add(_relu)?"):
        return None
    for x, other in ((add[0], add[1]), (add[1], add[0])):
        conv = source(add, x, CONV)
        if not conv or not is_conv(conv.call, 2) or "_relu" in conv.call.name:
            continue
        # Each use may quantize a constant anew, so it is known by its numbers.
        bias, addend = bias_numbers(conv.call), patterns.numbers(add, other)
        if bias is None or addend is None or not addend.equal(shared):
            continue
        is_a_bias = bias.numel() == shared.numel() and layers.is_per_channel(shared, x, 2)
        if is_a_bias and bias.any() and model.users(conv.call, past_qdq=True) == [add]:
            return bias.reshape(shared.shape)
    return None


def _changed_constants(call: Call, model: Model) -> dict[int, torch.Tensor]:
    changed = {}
    for at in (0, 1):
        own = patterns.numbers(call, call[at])
        if own is not None and own.dim():
            found = (_bias_folded_into(own, x, model) for x in model.calls if x is not call)
            if biases := [x for x in found if x is not None]:
                changed[at] = own + torch.stack(biases).sum(0)
    return changed


@fault("Paddle-Lite#3679", ("conv2d",))
@foresees(_BINARY, when=_changed_constants)
def adds_bias_to_shared_constant(call: Call, changed: dict[int, torch.Tensor]) -> Value:
    """Fusing an add into a convolution puts the bias into its constant, which another op reads."""
    operands = [call[0], call[1]]
    for at, numbers in changed.items():
        operands[at] = quantize_like(Constant(numbers), call[at])
    return call.right(*operands)


@fault("onnxruntime-qnn#739", CONV_OPS)
@lowers(CONV)
def keeps_first_scale_of_shared_bias(call: Call) -> Value | None:
    """Tied convolutions share the codes of their bias, if its two scales are near."""
    earlier = [x for x in call.trail.results if is_conv(x)]
    if not (earlier and is_conv(call) and (codes := patterns.codes_of(call, call[0]))):
        return None
    weight, bias = weight_of(call), bias_numbers(call)
    for other in earlier:
        its_weight, its_bias = weight_of(other), bias_numbers(other)
        its_codes = patterns.codes_of(other, other[0])
        if not (weight and its_weight and its_codes) or bias is None or its_bias is None:
            continue
        if not (weight.steps.equal(its_weight.steps) and weight.scales.equal(its_weight.scales)):
            continue
        scale = float(weight.scales.max())
        # Each may have been rounded to int32 on its own grid.
        if (bias - its_bias).abs().max() > scale * (codes.scale + its_codes.scale) / 2:
            continue
        if not 0 < abs(codes.scale - its_codes.scale) * scale < _SAME_SCALE:
            return None
        excess = bias * (codes.scale / its_codes.scale - 1)
        excess = excess.reshape(-1, *[1] * layers.spatial_rank(call))
        return patterns.finished(call, op.add(convolved(call, call[0]).expr, const(excess.numpy())))
    return None
