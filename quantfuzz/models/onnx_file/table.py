"""The table of ONNX operators. Each takes a node's inputs, and its attributes by name."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import torch
from torch import Tensor

from quantfuzz.oracle.arrays import as_tensor

OPERATORS: dict[str, Callable[..., Any]] = {}


class NotCovered(Exception):
    """The operator's function does not have these attributes. The node then has no rule."""


def operator(*names: str) -> Callable[[Any], Any]:
    """A function that names `opset` gets it."""

    def register(function: Any) -> Any:
        OPERATORS.update(dict.fromkeys(names, function))
        return function

    return register


def tensor_of(proto: Any) -> Tensor:
    """A 4-bit one is held in bytes, and knows its `limits`."""
    array = np.array(onnx.numpy_helper.to_array(proto))
    if array.dtype.name not in ("int4", "uint4"):
        return as_tensor(array)
    tensor, info = torch.from_numpy(array.astype(np.int8)), ml_dtypes.iinfo(array.dtype)
    tensor.limits = int(info.min), int(info.max)  # type: ignore[attr-defined]
    return tensor


def dtype_of(code: int) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, onnx.helper.tensor_dtype_to_np_dtype(code).name)
    return dtype


def numbers(value: Any) -> Any:
    """Of what older opsets have as an attribute, and later ones as an input."""
    return value.tolist() if isinstance(value, Tensor) else value
