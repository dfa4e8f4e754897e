"""Faults in rewrites of attention, of means and of cats."""

import math

from qrelax._compat import tree_leaves
from qrelax.value import Value
from quantfuzz.generators.graph import HALVES
from seeded import patterns
from seeded.optimizers.reading import Model, foresees
from seeded.patterns import CAT, MUL, PERMUTE, QDQ, is_a, source
from seeded.seeding import Call, fault, lower, lowers
from seeded.unseen.reading import MATMUL, SOFTMAX, precision

_ATTENTION = "aten::scaled_dot_product_attention"
_SCALE = f"{MUL}|aten::(div|divide|true_divide)"


def _scores_before(softmax: Call) -> tuple[Call, bool] | None:
    """The product that a softmax reads, and whether a number scales it on the way."""
    scale = source(softmax, softmax[0], _SCALE)
    factor = patterns.numbers(softmax, scale.call[1]) if scale else None
    is_scaled = factor is not None and factor.numel() == 1
    product = source(softmax, (scale.call if scale and is_scaled else softmax)[0], MATMUL)
    return (product.call, is_scaled) if product else None


def _product_after(softmax: Call, model: Model) -> Call | None:
    """The only user of a softmax, if that weighs values with it."""
    user, *rest = model.users(softmax, past_qdq=True) or [None]
    weights = source(user, user[0]) if user and not rest and is_a(user, MATMUL) else None
    return user if weights and weights.call is softmax else None


def _is_attention_along_another_axis(softmax: Call, model: Model) -> bool:
    x, scores = softmax[0], _scores_before(softmax)
    if x.rank < 3 or x.axis(softmax["dim"]) == x.rank - 1 or not (scores and scores[1]):
        return False
    key = source(softmax, scores[0][1], PERMUTE)
    axes = patterns.axes_of(key.call) if key else []
    is_transposed = axes == [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    return is_transposed and bool(_product_after(softmax, model))


@fault("pytorch#196468", ("softmax",))
@foresees(SOFTMAX, when=_is_attention_along_another_axis)
def fuses_attention_whatever_its_axis(call: Call, _: bool) -> Value:
    """A spelled-out attention is fused with its softmax along the last axis, whichever it had."""
    return call.right(dim=-1)


def _is_input(call: Call, value: Value) -> bool:
    while made := patterns.maker(call, value, QDQ):
        value = made[0]
    value = patterns.uncast(call, value)
    if call.producer(value) or patterns.is_constant(call, value):
        return False
    # The pieces of a split have no producer either.
    splits = [x for x in call.trail.results.values() if isinstance(x, tuple | list)]
    return not any(value is piece for pieces in splits for piece in pieces)


def _attention_operands(call: Call, model: Model) -> tuple[Value, tuple[int, ...]] | None:
    """The query of the attention that the op is part of, and which of its operands that reads."""
    if call.name == _ATTENTION:
        return call[0], (0, 1, 2)
    for softmax in (x for x in model.calls if is_a(x, SOFTMAX)):
        scores = _scores_before(softmax)
        if scores and softmax[0].axis(softmax["dim"]) == softmax[0].rank - 1:
            after = _product_after(softmax, model)
            if after and call in (scores[0], after):
                return scores[0][0], (1,) if call is after else (0, 1)
    return None


def _transposed_inputs(call: Call, model: Model) -> list[int]:
    found = precision(call, call[0]) in HALVES and _attention_operands(call, model)
    if not found or found[0].rank < 3:
        return []
    *heads, _, depth = found[0].shape
    count = math.prod(n if isinstance(n, int) else 2 for n in heads)
    if not isinstance(depth, int) or depth < 9 or count < 2:  # the fused kernel is not chosen
        return []
    permutes = {at: source(call, call[at], PERMUTE) for at in found[1]}
    return [at for at, x in permutes.items() if x and _is_input(call, x.call[0])]


@fault("TensorRT#4826", ("permute", "transpose"))
@foresees(_ATTENTION, MATMUL, when=_transposed_inputs)
def reshapes_transposed_attention_input(call: Call, struck: list[int]) -> Value:
    """A fused attention on halves takes the shape of a transposed input, but not its strides."""
    operands = [call[at] for at in range(max(struck) + 1)]
    for at in struck:
        if permute := source(call, call[at], PERMUTE):
            operands[at] = permute.carried(permute.call[0].reshape(*call[at].shape))
    return call.right(*operands)


@fault("openvino#31833", ("mean",))
@lowers("aten::mean")
def merges_means_on_one_negative_axis(call: Call) -> None:
    """Two means that each drop the same negative axis are merged into one that drops it once."""
    first = source(call, call[0], "aten::mean")
    if not first or call["keepdim"] or first.call["keepdim"] or not call[0].rank:
        return
    before, after = (set(tree_leaves(x["dim"])) - {None} for x in (first.call, call))
    if any(axis < 0 for axis in before & after):
        raise ValueError("the shape of a merged mean is not that of the two")


def _negative_end(cut: Call) -> int | None:
    """Of a slice that does nothing but drop the last elements of one axis."""
    if cut.name == "aten::slice":
        index = [slice(cut["start"], cut["end"], cut["step"])]
    else:
        index = list(cut["index"]) if isinstance(cut["index"], tuple) else [cut["index"]]
    slices = [x for x in index if x is not Ellipsis]
    if not all(isinstance(x, slice) for x in slices):
        return None
    fields = [each for x in slices for each in (x.start, x.stop, x.step)]
    if not all(isinstance(each, int | None) for each in fields):
        return None
    ends = [x.stop for x in slices if x.stop is not None]
    is_from_start = all(not x.start and x.step in (None, 1) for x in slices)
    return ends[0] if is_from_start and len(ends) == 1 and ends[0] < 0 else None


@fault("pytorch#100807", ("slice",))
@lowers(CAT)
def slices_first_part_of_cat(call: Call) -> Value | None:
    """In `cat([c, c[:, :-n]], 1)`, where `c` is a cat too, only its first part is sliced."""
    if len(call[0]) != 2 or call[0][0].rank < 2:
        return None
    whole, part = call[0]
    inner, cut = source(call, whole, CAT), source(call, part, "aten::(slice|__getitem__)")
    sliced = cut and source(call, cut.call[0])
    if not (inner and cut and sliced and sliced.call is inner.call and len(inner.call[0]) > 1):
        return None
    if any(whole.axis(x["dim"]) != 1 for x in (call, inner.call)) or inner.call[0][0].rank < 2:
        return None
    end, first = _negative_end(cut.call), inner.call[0][0].shape[1]
    if end is None or not all(isinstance(x.shape[1], int) for x in (whole, part)):
        return None
    return lower("aten::slice", call.right(), 1, 0, whole.shape[1] + max(first + end, 0))
