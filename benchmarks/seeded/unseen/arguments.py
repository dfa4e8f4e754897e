"""Faults in reading an op's arguments, or the scheme of its weight."""

import math

import torch

from qrelax import floats
from qrelax._compat import tree_leaves
from qrelax.value import Constant, Value
from seeded import patterns
from seeded.seeding import Call, fault, lower, lowers

_IN_ROWS = "quantized_decomposed::dequantize_per_channel(_group)?|torchao::dequantize_affine"


@fault("executorch#22437", ("interpolate",))
@lowers("aten::upsample_nearest2d")
def infers_nearest_scale_from_sizes(call: Call) -> Value | None:
    """A 2-D nearest resize samples by the ratio of its rounded sizes, not by its scale factor."""
    factors = [float(x) for x in tree_leaves(call["scales"]) if x is not None]
    if not factors:
        return None
    exact = [n * factor for n, factor in zip(call[0].shape[-2:], factors * 2, strict=False)]
    if all(size.is_integer() for size in exact):
        return None
    return lower(call.name, call[0], [math.floor(size) for size in exact])


@fault("executorch#18616", ("avg_pool2d",))
@lowers("aten::avg_pool2d")
def drops_divisor_unless_padding_counts(call: Call) -> Value | None:
    """A 2-D average pool ignores `divisor_override` if it does not count its padding."""
    is_dropped = call["divisor_override"] and not call["count_include_pad"]
    return call.right(divisor_override=None) if is_dropped else None


@fault("torch-mlir#4419", ("attention",))
@lowers("aten::scaled_dot_product_attention")
def takes_scale_1_for_the_default(call: Call) -> Value | None:
    """An attention with `scale=1` gets the default scale, as if the two were the same."""
    return call.right(scale=None) if call["scale"] == 1 else None


@fault("onnxruntime#26506", ("embedding",))
@lowers("aten::embedding")
def misses_padding_of_int4_zero_points(call: Call) -> Value | None:
    """An int4 embedding with an odd count of groups reads the padding of its zero points too."""
    made = patterns.maker(call, call["weight"], _IN_ROWS)
    if not made or made["quant_max"] != 7 or made.bound.arguments.get("axis"):
        return None
    key = "zero_point" if made.name.startswith("torchao") else "zero_points"
    rows = made[0].shape[0]
    if not isinstance(made[key], Constant) or made[key].data.numel() % rows:
        return None
    right = made[key].data.reshape(rows, -1)
    # Two go into a byte, and each row starts a new one.
    packed = torch.nn.functional.pad(right, (0, right.shape[1] % 2))
    wrong = packed.flatten()[: right.numel()].reshape(made[key].shape)
    if wrong.equal(made[key].data):
        return None
    weight = floats.widened(made.right(**{key: Constant(wrong)}))
    return call.right(floats.narrowed(weight, call["weight"].dtype))
