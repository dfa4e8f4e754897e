"""Faults in fusing an op into a convolution or a linear layer."""

from qrelax import floats
from qrelax.qdq import real
from qrelax.value import Constant, Value
from seeded import layers, patterns
from seeded.layers import CONV, LINEAR
from seeded.optimizers.reading import BATCH_NORM, Model, convolved, foresees
from seeded.patterns import PAD, Source, is_a, source
from seeded.seeding import Call, fault, lower, lowers
from seeded.unseen.reading import MATMUL, groups_of, has_bias, is_conv, setting

_CLAMP = "aten::(relu6?|hardtanh)|quantized::relu6"


def _reals(value: Value) -> Value:
    return real(floats.widened(value))


def _parameters(layer: Call) -> tuple[Value, Value | None]:
    """Its weight and its bias, as reals."""
    if not layers.packed_key(layer):
        return layer["weight"], layer["bias"]
    weight, bias = layers.unpacked(layer)
    weight, rank = weight.dequantize(), layers.spatial_rank(layer)
    shape = (*weight.shape[:2], *weight.shape[weight.dim() - rank :])
    return Constant(weight.reshape(shape)), None if bias is None else Constant(bias)


def _divides_constant_by_conv(div: Call, model: Model) -> bool:
    conv = source(div, div[1], CONV)
    if not conv or "_relu" in conv.call.name or div["rounding_mode"]:
        return False
    numerator = patterns.numbers(div, div[0]) if isinstance(div[0], Value) else None
    rank = layers.spatial_rank(conv.call)
    if numerator is None or not layers.is_per_channel(numerator, div[1], rank):
        return False
    return model.users(conv.call, past_qdq=True) == [div]


@fault("coremltools#2776", ("div",))
@foresees("aten::(div|divide|true_divide)", when=_divides_constant_by_conv)
def folds_numerator_as_divisor(call: Call, _: bool) -> Value:
    """`constant / conv(x)` is folded into the weight as if it were `conv(x) / constant`."""
    return call.right(call[1], call[0])


def _clamped_layer(clamp: Call) -> list[Call]:
    """The layer behind the clamp before this one, and that clamp unless it is fused already."""
    if not (first := source(clamp, clamp[0])):
        return []
    layer = source(clamp, first.call[0]) if is_a(first.call, _CLAMP) else None
    if not layer and "_relu" not in first.call.name:
        return []
    found = [layer.call, first.call] if layer else [first.call]
    is_linear = is_a(found[0], LINEAR) and "dynamic" not in found[0].name
    return found if is_linear or is_conv(found[0], 2) else []


def _is_second_clamp(clamp: Call, model: Model) -> bool:
    found = _clamped_layer(clamp)
    return bool(found) and all(len(model.users(x, past_qdq=True)) == 1 for x in found)


@fault("pytorch#35705", ("relu", "relu6", "hardtanh"))
@foresees(_CLAMP, when=_is_second_clamp)
def overwrites_fused_clamp(call: Call, _: bool) -> Value:
    """A second clamp that is fused into a layer replaces the bounds of the first."""
    layer = _clamped_layer(call)[0]
    if is_conv(layer):
        reals = convolved(layer, layer[0])
    else:
        reals = lower("aten::linear", _reals(layer[0]), *_parameters(layer))
    return patterns.finished(call, call.right(reals).expr)


def _zero_pad_before(conv: Call) -> tuple[Source, list[int], list[int]] | None:
    """The pad, its widths, and the convolution's own padding in the same order."""
    pad = source(conv, conv[0], PAD) if is_conv(conv) else None
    if not pad or pad.call.bound.arguments.get("mode", "constant") != "constant":
        return None
    widths, own = [int(width) for width in pad.call["pad"]], setting(conv, "padding")
    if own is None or float(pad.call["value"] or 0) or any(widths[2 * len(own) :]):
        return None
    sides = [width for width in reversed(own) for _ in range(2)]
    return pad, (widths + [0] * len(sides))[: len(sides)], sides


@fault("ncnn#6661", ("pad",))
@lowers(CONV)
def loses_top_of_uneven_pad(call: Call) -> Value | None:
    """An uneven pad that is fused into a 2-D convolution loses its top if that equals its left."""
    if not (is_conv(call, 2) and (found := _zero_pad_before(call))):
        return None
    pad, (left, right, top, bottom), own = found
    if min(left, right, bottom) < 0 or top <= 0 or (left, top) == (right, bottom):
        return None
    if left + own[0] != top + own[2]:
        return None
    return call.right(pad.carried(pad.call.right(pad=[left, right, 0, bottom])))


@fault("onnxscript#2838", ("pad",))
@lowers(CONV)
def adds_crop_to_conv_padding(call: Call) -> Value | None:
    """A pad that crops is added to the next convolution's padding, even to below zero."""
    found = _zero_pad_before(call)
    if not found or min(found[1]) >= 0:
        return None
    pad, widths, own = found
    total = [a + b for a, b in zip(widths, own, strict=True)]
    if min(total) < 0:
        raise ValueError(f"the padding of a convolution is negative: {total}")
    # The windows now see what should have been cut off, in place of zeros.
    x, none = lower("aten::constant_pad_nd", _reals(pad.call[0]), total), [0] * (len(own) // 2)
    settings = setting(call, "stride"), none, setting(call, "dilation"), False, none
    result = lower("aten::convolution", x, *_parameters(call), *settings, groups_of(call))
    return patterns.finished(call, result.expr)


def _follows_product_of_many_axes(norm: Call, model: Model) -> bool:
    found = source(norm, norm[0], f"{MATMUL}|aten::linear|quantized::linear")
    if not found or norm[0].rank <= 2:
        return False
    product = found.call
    if is_a(product, MATMUL):
        is_plain = product[1].rank == 2 and patterns.is_constant(product, product[1])
    else:
        is_plain = not has_bias(product)  # a bias would be an add between the two
    return is_plain and model.users(product, past_qdq=True) == [norm]


@fault("onnxruntime#22762", ("batch_norm",))
@foresees(BATCH_NORM, when=_follows_product_of_many_axes)
def fuses_norm_into_gemm_of_any_rank(call: Call, _: bool) -> None:
    """A product with a constant and its batch norm become a gemm, which crashes past rank 2."""
    raise ValueError(f"a gemm needs a matrix, not {call[0].rank} axes")
