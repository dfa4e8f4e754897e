"""Tensors as lowerings see them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from tvm import relax

from qrelax import _compat, sizes
from qrelax.builder import Builder
from qrelax.errors import UnsupportedError

QUANTIZED_DTYPES = {"uint8": torch.quint8, "int8": torch.qint8, "int32": torch.qint32}
FLOAT8 = ("float8_e4m3fn", "float8_e5m2")
NARROW_FLOATS = ("float16", "bfloat16", *FLOAT8)


def dtype_name(dtype: torch.dtype | int) -> str:
    """TVM's name for a dtype. A quantized dtype goes by the name of its codes."""
    if isinstance(dtype, int):
        dtype = _compat.SCALAR_TYPES[dtype]
    name = str(dtype).removeprefix("torch.").removeprefix("q")
    if name not in ("float32", "uint8", "int8", "int16", "int32", "int64", "bool", *NARROW_FLOATS):
        raise UnsupportedError(f"tensors of dtype {dtype}")
    return name


@dataclass(frozen=True)
class Quantization:
    """`real = (code - zero_point) * scale`, with one pair per tensor or per index along `axis`."""

    scale: Any
    zero_point: Any
    dtype: str
    axis: int | None = None

    @staticmethod
    def of(tensor: torch.Tensor) -> "Quantization | None":
        if not tensor.is_quantized:
            return None
        dtype = dtype_name(tensor.dtype)
        if tensor.qscheme() == torch.per_tensor_affine:
            return Quantization(tensor.q_scale(), tensor.q_zero_point(), dtype)
        if tensor.qscheme() != torch.per_channel_affine:
            raise UnsupportedError(f"tensors quantized with {tensor.qscheme()}")
        scales, zero_points = tensor.q_per_channel_scales(), tensor.q_per_channel_zero_points()
        return Quantization(
            scales.tolist(), zero_points.tolist(), dtype, tensor.q_per_channel_axis()
        )

    @property
    def limits(self) -> tuple[int, int]:
        info = torch.iinfo(getattr(torch, self.dtype))
        return info.min, info.max

    def code(self, real: float) -> int:
        low, high = self.limits
        steps = min(max(real / self.scale, low - self.zero_point), high - self.zero_point)
        return int(round(steps) + self.zero_point)


class Value:
    """A Relax tensor. With a `quantization`, it holds the codes of a natively quantized tensor.

    The codes of a decomposed quantize have none: as in PyTorch, they are plain integers.
    """

    def __init__(self, expr: relax.Expr, quantization: Quantization | None = None) -> None:
        self.expr = Builder.current().emit(expr)
        self.quantization = quantization

    @cached_property
    def shape(self) -> tuple[Any, ...]:
        """An int for each axis, or a `Symbolic` where the size follows a dynamic batch."""
        return tuple(sizes.from_tvm(size) for size in self.expr.ty.shape.values)

    @property
    def dtype(self) -> str:
        return str(self.expr.ty.dtype)

    @property
    def is_narrow(self) -> bool:
        """Whether it is of a float type below float32."""
        return self.dtype in NARROW_FLOATS

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def data(self) -> torch.Tensor:
        raise UnsupportedError("an argument that must be a constant depends on the model's inputs")

    @property
    def per_tensor(self) -> Quantization:
        """The quantization, for an op that needs a quantized input."""
        if self.quantization is None:
            raise ValueError(f"expected a quantized tensor, but got one of {self.dtype}")
        if self.quantization.axis is not None:
            raise UnsupportedError("an activation that is quantized per channel")
        return self.quantization

    def axis(self, dim: int) -> int:
        """PyTorch's `dim` counted from the front. A scalar accepts 0 and -1."""
        rank = max(self.rank, 1)
        if not -rank <= dim < rank:
            raise ValueError(f"dimension {dim} is out of range for shape {self.shape}")
        return dim % rank

    def like(self, expr: relax.Expr) -> "Value":
        """The result of an op that only moves or picks elements, and so keeps their meaning."""
        if self.dtype in FLOAT8:
            return Float8(expr, self.dtype)
        return Value(expr, self.quantization and self.per_tensor)

    def reshape(self, *shape: sizes.Size) -> "Value":
        if repr(shape) == repr(self.shape):  # Unlike ==, this never needs the batch size.
            return self
        return self.like(relax.op.reshape(self.expr, [sizes.to_tvm(size) for size in shape]))

    def __float__(self) -> float:
        return float(self.data)

    def __int__(self) -> int:
        return int(self.data)


class Float8(Value):
    """Its `expr` holds the bits, as uint8. So does that of a float8 constant."""

    def __init__(self, bits: relax.Expr, dtype: str) -> None:
        super().__init__(bits)
        self._dtype = dtype

    @property
    def dtype(self) -> str:
        return self._dtype


class Constant(Value):
    """A tensor known at conversion time. It enters the module only if its `expr` is used."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self._data = tensor.int_repr() if tensor.is_quantized else tensor
        self.quantization = Quantization.of(tensor)
        self.shape = tuple(tensor.shape)

    @cached_property
    def expr(self) -> relax.Expr:
        builder = Builder.current()
        return builder.emit(builder.weight(self._data))

    @property
    def dtype(self) -> str:
        # A traced graph holds its numbers in float64, and they are read as numbers.
        return "float64" if self._data.dtype == torch.float64 else dtype_name(self._data.dtype)

    @property
    def data(self) -> torch.Tensor:
        """The elements, or the codes of a quantized tensor."""
        return self._data

    def reshape(self, *shape: Any) -> Value:
        if self.quantization is None and all(isinstance(size, int) for size in shape):
            return Constant(self._data.reshape(shape))
        return super().reshape(*shape)


class Omitted(Value):
    """A further result of an op that qrelax does not compute. It is declined only if it is used."""

    def __init__(self, what: str) -> None:
        self._what, self.quantization = what, None

    @cached_property
    def expr(self) -> relax.Expr:
        raise UnsupportedError(f"a use of {self._what}")

    @property
    def dtype(self) -> str:
        return "void"
