"""The ONNX operators on floats, integers and shapes."""

import math
from functools import partial, reduce
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from quantfuzz.models.onnx_file.table import OPERATORS, NotCovered, dtype_of, numbers, operator

_AS_IN_TORCH = (
    "Abs Add Ceil Cos Erf Exp Floor Log MatMul Mul Neg Pow Reciprocal Relu Round Sigmoid Sign Sin"
    " Sqrt Sub Tanh Where Greater Less"
)
OPERATORS |= {name: getattr(torch, name.lower()) for name in _AS_IN_TORCH.split()}
OPERATORS |= {
    "Equal": torch.eq,
    "GreaterOrEqual": torch.ge,
    "LessOrEqual": torch.le,
    "And": torch.logical_and,
    "Or": torch.logical_or,
    "Not": torch.logical_not,
    "Identity": lambda x: x,
    "Dropout": lambda x, *_, **__: x,
    "Sum": lambda *xs: reduce(torch.add, xs),
    "Max": lambda *xs: reduce(torch.maximum, xs),
    "Min": lambda *xs: reduce(torch.minimum, xs),
    "Div": lambda x, y: torch.div(x, y, rounding_mode=None if x.is_floating_point() else "trunc"),
    "Cast": lambda x, to, **_: x.to(dtype_of(to)),
    "CastLike": lambda x, like, **_: x.to(like.dtype),
    "Clip": lambda x, min=None, max=None: (
        x if min is max is None else x.clamp(numbers(min), numbers(max))
    ),
    "LeakyRelu": lambda x, alpha=0.01: F.leaky_relu(x, alpha),
    "PRelu": lambda x, slope: x.relu() + x.clamp(max=0) * slope,
    "Elu": lambda x, alpha=1.0: F.elu(x, alpha),
    "Gelu": lambda x, approximate="none": F.gelu(x, approximate=approximate),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: (x * alpha + beta).clamp(0, 1),
    "HardSwish": F.hardswish,
    "Shape": lambda x, start=0, end=None: torch.tensor(x.shape[start:end], dtype=torch.int64),
    "Size": lambda x: torch.tensor(x.numel()),
    "Range": lambda *ends: torch.arange(*map(numbers, ends), dtype=ends[0].dtype),
    "Concat": lambda *xs, axis: torch.cat(xs, axis),
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), -1),
    "Transpose": lambda x, perm=None: x.permute(perm or [*range(x.dim())][::-1]),
    "Expand": lambda x, shape: x.expand(torch.broadcast_shapes(x.shape, numbers(shape))),
    "Tile": lambda x, repeats: x.repeat(numbers(repeats)),
    "Squeeze": lambda x, axes=None: x.squeeze() if axes is None else x.squeeze(numbers(axes)),
    "GatherElements": lambda x, at, axis=0: x.gather(axis, at.long()),
    "Trilu": lambda x, k=0, upper=1: (x.triu if upper else x.tril)(numbers(k)),
    "GlobalAveragePool": lambda x: x.mean([*range(2, x.dim())], keepdim=True),
    "GlobalMaxPool": lambda x: x.amax([*range(2, x.dim())], keepdim=True),
}


@operator("Constant")
def constant(**value: Any) -> Tensor:
    return torch.as_tensor(*value.values())


@operator("ConstantOfShape")
def filled(shape: Tensor, value: Tensor | None = None) -> Tensor:
    return (torch.zeros(1) if value is None else value).reshape(()).expand(shape.tolist()).clone()


@operator("Reshape")
def reshape(x: Tensor, shape: Tensor, allowzero: int = 0) -> Tensor:
    return x.reshape([n if n or allowzero else x.shape[at] for at, n in enumerate(shape.tolist())])


@operator("Unsqueeze")
def unsqueeze(x: Tensor, axes: Any) -> Tensor:
    places = torch.as_tensor(axes).flatten().tolist()
    return reduce(torch.unsqueeze, sorted(axis % (x.dim() + len(places)) for axis in places), x)


@operator("Gather")
def gather(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    before: list[Any] = [slice(None)] * (axis % x.dim())
    return x[(*before, indices.long())]


@operator("Slice")
def sliced(x: Tensor, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Tensor:
    starts, ends = numbers(starts), numbers(ends)
    axes, steps = numbers(axes) or range(len(starts)), numbers(steps) or [1] * len(starts)
    for axis, *bounds in zip(axes, starts, ends, steps, strict=True):
        places = torch.tensor(range(x.shape[axis])[slice(*bounds)], dtype=torch.int64)
        x = x.index_select(axis, places)
    return x


@operator("Split")
def split(x: Tensor, split: Any = None, axis: int = 0, *, outputs: int, **_: Any) -> Any:
    return x.chunk(outputs, axis) if split is None else x.split(numbers(split), axis)


@operator("Pad")
def pad(
    x: Tensor, pads: Any, value: Any = None, axes: Any = None, mode: str = "constant"
) -> Tensor:
    if mode != "constant" or axes is not None:
        raise NotCovered
    return F.pad(x, _by_last_axis(numbers(pads)), value=0 if value is None else float(value))


def _by_last_axis(pads: list[int]) -> list[int]:
    half = len(pads) // 2
    return [pads[axis + side] for axis in reversed(range(half)) for side in (0, half)]


def _reduced(
    function: Any, x: Tensor, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Any:
    if not (axes := numbers(axes)) and noop_with_empty_axes:
        return x
    return function(x, axes or [*range(x.dim())], bool(keepdims))


_REDUCTIONS = {"Mean": torch.mean, "Sum": torch.sum, "Max": torch.amax, "Min": torch.amin}
OPERATORS |= {
    f"Reduce{name}": partial(_reduced, function) for name, function in _REDUCTIONS.items()
}


@operator("Softmax")
def softmax(x: Tensor, axis: int | None = None, *, opset: int) -> Tensor:
    if opset >= 13:
        return x.softmax(-1 if axis is None else axis)
    return x.flatten(1 if axis is None else axis).softmax(-1).reshape(x.shape)


@operator("LayerNormalization")
def layer_norm(
    x: Tensor, scale: Tensor, bias: Any = None, axis: int = -1, epsilon: float = 1e-5, **_: Any
) -> Tensor:
    return F.layer_norm(x, x.shape[axis:], scale, bias, epsilon)


@operator("BatchNormalization")
def batch_norm(x: Tensor, *given: Tensor, epsilon: float = 1e-5, momentum: float = 0) -> Tensor:
    return F.batch_norm(x, given[2], given[3], given[0], given[1], eps=epsilon)


@operator("Gemm")
def gemm(
    a: Tensor, b: Tensor, c: Any = None, alpha: float = 1, beta: float = 1, **flags: int
) -> Tensor:
    a, b = a.T if flags.get("transA") else a, b.T if flags.get("transB") else b
    return a @ b * alpha if c is None else torch.addmm(c, a, b, alpha=alpha, beta=beta)


def _window(
    x: Tensor, kernel: Any, given: dict[str, Any]
) -> tuple[list[int], list[int], list[int]]:
    """Its strides, its dilations, and the pads before all axes and then after them."""
    rank, mode = x.dim() - 2, given.get("auto_pad", "NOTSET")
    strides, dilations = (given.get(key, [1] * rank) for key in ("strides", "dilations"))
    if not mode.startswith("SAME"):
        return strides, dilations, given.get("pads", [0] * 2 * rank)
    axes = zip(x.shape[2:], kernel, strides, dilations, strict=True)
    totals = [max((-(-n // s) - 1) * s + (k - 1) * d + 1 - n, 0) for n, k, s, d in axes]
    less, more = [n // 2 for n in totals], [n - n // 2 for n in totals]
    return strides, dilations, less + more if mode == "SAME_UPPER" else more + less


@operator("Conv")
def conv(x: Tensor, w: Tensor, bias: Any = None, group: int = 1, **given: Any) -> Tensor:
    strides, dilations, pads = _window(x, w.shape[2:], given)
    padding = pads[: len(strides)]
    if pads != 2 * padding:
        x, padding = F.pad(x, _by_last_axis(pads)), [0] * len(strides)
    return torch.convolution(
        x, w, bias, strides, padding, dilations, False, [0] * len(strides), group
    )


def _pool(kind: str, x: Tensor, kernel_shape: list[int], ceil_mode: int = 0, **given: Any) -> Any:
    (strides, dilations, pads), rank = _window(x, kernel_shape, given), len(kernel_shape)
    pool, padding = getattr(F, f"{kind}_pool{rank}d"), pads[:rank]
    is_plain = pads == 2 * padding and all(
        2 * p <= k for p, k in zip(padding, kernel_shape, strict=True)
    )
    if kind == "max" and not is_plain and not ceil_mode and x.is_floating_point():
        return pool(
            F.pad(x, _by_last_axis(pads), value=-math.inf), kernel_shape, strides, 0, dilations
        )
    if not is_plain or (kind == "avg" and max(dilations) > 1):
        raise NotCovered
    if kind == "avg":
        return pool(
            x, kernel_shape, strides, padding, bool(ceil_mode), bool(given.get("count_include_pad"))
        )
    # On codes, PyTorch's kernel takes only small images.
    return pool(x.float(), kernel_shape, strides, padding, dilations, bool(ceil_mode)).to(x.dtype)


OPERATORS |= {"MaxPool": partial(_pool, "max"), "AveragePool": partial(_pool, "avg")}
