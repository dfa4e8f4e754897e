"""The operators that onnxruntime's quantizers write: those of ONNX, and of com.microsoft."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from quantfuzz.models.onnx_file import plain
from quantfuzz.models.onnx_file.table import OPERATORS, NotCovered, dtype_of, operator

qd = torch.ops.quantized_decomposed


def _limits(codes: Tensor) -> tuple[int, int, torch.dtype]:
    if codes.is_floating_point():
        raise NotCovered
    info = torch.iinfo(codes.dtype)
    return (*getattr(codes, "limits", (info.min, info.max)), codes.dtype)  # type: ignore[return-value]


@operator("QuantizeLinear")
def quantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Any = None,
    axis: int = 1,
    output_dtype: int = 0,
    **more: int,
) -> Any:
    if zero_point is None:
        zero_point = torch.zeros(scale.shape, dtype=dtype_of(output_dtype or 2))
    if more.get("block_size"):
        raise NotCovered
    if scale.numel() == 1:
        return qd.quantize_per_tensor(x, float(scale), int(zero_point), *_limits(zero_point))
    return qd.quantize_per_channel(
        x, scale, zero_point.long(), axis % x.dim(), *_limits(zero_point)
    )


@operator("DequantizeLinear")
def dequantize(
    x: Tensor, scale: Tensor, zero_point: Any = None, axis: int = 1, block_size: int = 0
) -> Any:
    zero_point = (
        torch.zeros(scale.shape, dtype=torch.int64) if zero_point is None else zero_point.long()
    )
    if block_size:
        codes, scales, zero_points = (each.movedim(axis, -1) for each in (x, scale, zero_point))
        return _in_groups(codes, scales, zero_points, block_size, _limits(x)[:2]).movedim(-1, axis)
    if scale.numel() == 1:
        reals = qd.dequantize_per_tensor(x, float(scale), int(zero_point), *_limits(x))
    else:
        reals = qd.dequantize_per_channel(x, scale, zero_point, axis % x.dim(), *_limits(x))
    return reals.to(scale.dtype)


def _in_groups(
    codes: Tensor, scales: Tensor, zero_points: Tensor, size: int, limits: Any
) -> Tensor:
    """Along the last axis, whose last group may be short."""
    whole = torch.nn.functional.pad(codes, (0, -codes.shape[-1] % size))
    rows = (each.reshape(-1, each.shape[-1]).contiguous() for each in (whole, scales, zero_points))
    reals: Tensor = qd.dequantize_per_channel_group(*rows, *limits, codes.dtype, size, scales.dtype)
    return reals.reshape(whole.shape)[..., : codes.shape[-1]]


def _unpacked(packed: Tensor, bits: int) -> Tensor:
    """Along the last axis. The first of a byte is in its low bits."""
    return torch.stack([packed >> at & 2**bits - 1 for at in range(0, 8, bits)], -1).flatten(-2)


@operator("MatMulNBits")
def matmul_in_groups(
    a: Tensor,
    b: Tensor,
    scales: Tensor,
    zero_points: Any = None,
    order: Any = None,
    bias: Any = None,
    *,
    bits: int = 4,
    block_size: int,
    accuracy_level: int = 0,
    **sizes: int,
) -> Tensor:
    # From level 2 on, a runtime may round the activations, and the file does not say how.
    if order is not None or accuracy_level > 1 or 8 % bits:
        raise NotCovered
    scales = scales.reshape(rows := sizes["N"], -1)
    if zero_points is None:
        zero_points = torch.full(scales.shape, 2 ** (bits - 1))
    elif zero_points.dtype == torch.uint8:
        zero_points = _unpacked(zero_points.reshape(rows, -1), bits)[:, : scales.shape[1]].long()
    grid = scales, zero_points.reshape(scales.shape), block_size, (0, 2**bits - 1)
    weight = _in_groups(_unpacked(b.reshape(rows, -1), bits), *grid)[:, : sizes["K"]]
    return torch.nn.functional.linear(a, weight, bias)


@operator("DynamicQuantizeLinear")
def dynamic_quantize(x: Tensor) -> tuple[Tensor, ...]:
    grid = qd.choose_qparams.tensor(x, 0, 255, torch.finfo().tiny, torch.uint8)
    codes = qd.quantize_per_tensor.tensor(x, *grid, 0, 255, torch.uint8)
    return codes, grid[0].float().reshape(()), grid[1].to(torch.uint8).reshape(())


def _centered(codes: Tensor, zero_point: Tensor | None, trailing: int = 0) -> Tensor:
    """In float64, which holds the sums exactly and has quick kernels."""
    if zero_point is None:
        return codes.double()
    return codes.double() - zero_point.double().reshape(
        (-1, *[1] * trailing) if zero_point.dim() else ()
    )


@operator("MatMulInteger")
def integer_matmul(a: Tensor, b: Tensor, a_zero: Any = None, b_zero: Any = None) -> Tensor:
    return (_centered(a, a_zero, 1) @ _centered(b, b_zero)).int()


@operator("ConvInteger")
def integer_conv(
    x: Tensor, w: Tensor, x_zero: Any = None, w_zero: Any = None, **given: Any
) -> Tensor:
    sums: Tensor = plain.conv(_centered(x, x_zero), _centered(w, w_zero, w.dim() - 1), **given)
    return sums.int()


@operator("QLinearConv")
def quantized_conv(*args: Any, **given: Any) -> Any:
    x, w, bias = dequantize(*args[:3]), dequantize(*args[3:6], axis=0), (*args, None)[8]
    bias = None if bias is None else dequantize(bias, args[1] * args[4], axis=0)
    return quantize(plain.conv(x, w, bias, **given), *args[6:8])


@operator("QGemm")
def quantized_gemm(*args: Any, alpha: float = 1, **flags: int) -> Any:
    bias, *result = (*args, None, None, None)[6:9]
    a, b = dequantize(*args[:3]), dequantize(*args[3:6], axis=1 - flags.get("transB", 0))
    bias = None if bias is None else dequantize(bias, args[1] * args[4] * alpha, axis=-1)
    reals = plain.gemm(a, b, bias, alpha, 1, **flags)
    return reals if result[0] is None else quantize(reals, *result)


@operator("QLinearConcat")
def quantized_concat(scale: Tensor, zero_point: Tensor, *args: Any, axis: int) -> Any:
    parts = [dequantize(*args[at : at + 3]) for at in range(0, len(args), 3)]
    return quantize(torch.cat(parts, axis), scale, zero_point)


def _between_grids(
    name: str, operands: int, *args: Any, channels_last: int = 0, **given: Any
) -> Any:
    """The operator on reals. Each operand has its scale and zero point, and then the result."""
    if channels_last:
        raise NotCovered
    reals = [dequantize(*args[at : at + 3], axis=-1) for at in range(0, 3 * operands, 3)]
    return quantize(OPERATORS[name](*reals, **given), *args[3 * operands :])


_OPERANDS = {"MatMul": 2, "Add": 2, "Mul": 2}
_OPERANDS |= dict.fromkeys(
    ("Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool"), 1
)
OPERATORS |= {f"QLinear{name}": partial(_between_grids, name, n) for name, n in _OPERANDS.items()}
