"""Quantize and dequantize, native and decomposed."""

from typing import Any

import torch
from tvm.relax import op

from qrelax.builder import const
from qrelax.errors import UnsupportedError
from qrelax.lowerings._arguments import Scalar, require_float32
from qrelax.qdq import dequantize, quantize, real
from qrelax.registry import SAME_TENSOR, lowering
from qrelax.value import Constant, Quantization, Value, dtype_name

DType = torch.dtype | int


def _per_tensor(scale: Scalar, zero_point: Scalar, dtype: str) -> Quantization:
    return Quantization(float(scale), int(zero_point), dtype)


def _per_channel(
    input: Value, scales: Value, zero_points: Value | None, axis: int, dtype: str
) -> Quantization:
    scale = scales.data.flatten().tolist()
    zero_point = zero_points.data.flatten().tolist() if zero_points else [0] * len(scale)
    if any(offset != int(offset) for offset in zero_point):
        raise UnsupportedError("zero points that are not integers")
    return Quantization(scale, zero_point, dtype, input.axis(axis))


@lowering("aten::quantize_per_tensor")
def quantize_per_tensor(input: Value, scale: Scalar, zero_point: Scalar, dtype: DType) -> Value:
    if isinstance(input, list):
        raise UnsupportedError("a list of tensors")
    return quantize(input, _per_tensor(scale, zero_point, dtype_name(dtype)))


@lowering("aten::quantize_per_channel")
def quantize_per_channel(
    input: Value, scales: Value, zero_points: Value, axis: int, dtype: DType
) -> Value:
    return quantize(input, _per_channel(input, scales, zero_points, axis, dtype_name(dtype)))


@lowering("aten::dequantize")
def dequantize_native(input: Value | list[Value] | tuple[Value, ...]) -> Any:
    if not isinstance(input, Value):
        return [real(item) for item in input]
    return real(input) if input.quantization else SAME_TENSOR


@lowering("aten::int_repr")
def int_repr(input: Value) -> Value:
    return Value(input.expr)


@lowering("aten::_make_per_tensor_quantized_tensor")
def make_per_tensor_quantized_tensor(input: Value, scale: float, zero_point: int) -> Value:
    return Value(input.expr, _per_tensor(scale, zero_point, input.dtype))


def _decomposed_per_tensor(scale: Scalar, zero_point: Scalar, dtype: str) -> Quantization:
    """Parameters that `choose_qparams` computed stay in the graph."""
    if isinstance(scale, Value) and not isinstance(scale, Constant):
        assert isinstance(zero_point, Value)
        offset = Value(op.astype(zero_point.reshape().expr, "int32"))
        return Quantization(scale.reshape(), offset, dtype)
    return _per_tensor(scale, zero_point, dtype)


def _quantize_within(input: Value, quantization: Quantization, low: int, high: int) -> Value:
    codes = quantize(input, quantization).expr
    return Value(codes if (low, high) == quantization.limits else op.clip(codes, low, high))


@lowering("quantized_decomposed::quantize_per_tensor")
def decomposed_quantize_per_tensor(
    input: Value,
    scale: Scalar,
    zero_point: Scalar,
    quant_min: Scalar,
    quant_max: Scalar,
    dtype: DType,
) -> Value:
    quantization = _decomposed_per_tensor(scale, zero_point, dtype_name(dtype))
    return _quantize_within(input, quantization, int(quant_min), int(quant_max))


@lowering("quantized_decomposed::dequantize_per_tensor")
def decomposed_dequantize_per_tensor(
    input: Value,
    scale: Scalar,
    zero_point: Scalar,
    quant_min: Scalar,
    quant_max: Scalar,
    dtype: DType,
    out_dtype: DType | None = None,
) -> Value:
    require_float32(out_dtype)
    return dequantize(input, _decomposed_per_tensor(scale, zero_point, input.dtype))


@lowering("quantized_decomposed::quantize_per_channel")
def decomposed_quantize_per_channel(
    input: Value,
    scales: Value,
    zero_points: Value,
    axis: int,
    quant_min: int,
    quant_max: int,
    dtype: DType,
) -> Value:
    quantization = _per_channel(input, scales, zero_points, axis, dtype_name(dtype))
    return _quantize_within(input, quantization, quant_min, quant_max)


@lowering("quantized_decomposed::dequantize_per_channel")
def decomposed_dequantize_per_channel(
    input: Value,
    scales: Value,
    zero_points: Value | None,
    axis: int,
    quant_min: int,
    quant_max: int,
    dtype: DType,
    out_dtype: DType | None = None,
) -> Value:
    require_float32(out_dtype)
    return dequantize(input, _per_channel(input, scales, zero_points, axis, input.dtype))


def observed_range(input: Value) -> tuple[Value, Value]:
    """The least and greatest element, widened to take in zero."""
    low, high = op.min(input.expr), op.max(input.expr)
    return Value(op.minimum(low, const(0))), Value(op.maximum(high, const(0)))


@lowering("quantized_decomposed::choose_qparams")
def choose_qparams(
    input: Value, quant_min: int, quant_max: int, eps: float, dtype: DType
) -> tuple[Value, Value]:
    low, high = observed_range(input)
    step = op.divide(op.subtract(high.expr, low.expr), const(quant_max - quant_min))
    scale = Value(op.maximum(step, const(eps)))
    offset = op.subtract(const(quant_min), op.round(op.divide(low.expr, scale.expr)))
    zero_point = Value(op.astype(op.clip(offset, quant_min, quant_max), "int64"))
    return scale.reshape(1), zero_point.reshape(1)
