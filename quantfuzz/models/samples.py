"""The inputs that a model is checked on, as the user gives them."""

import inspect
from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from quantfuzz import _compat
from quantfuzz.core import markup
from quantfuzz.core.errors import SetupError
from quantfuzz.models.request import MOST_SAMPLES
from quantfuzz.oracle.arrays import as_tensor, codes
from quantfuzz.oracle.calling import flat_tensors, joined, run_plainly

Arguments = tuple[Any, ...]

_LONGEST_CAUSE = 200


def argument_names(model: Any) -> list[str]:
    if isinstance(model, torch.jit.ScriptModule):
        forward: Any = model.forward
        return [argument.name for argument in forward.schema.arguments[1:]]
    if inputs := getattr(model, "onnx_inputs", None):
        return [item.name for item in inputs]
    return list(inspect.signature(getattr(model, "forward", model)).parameters)


def input_names(model: Any, example: Arguments) -> list[str]:
    """For each tensor, the name of its argument, or its key if that is a dict."""

    def named(name: str, value: Any) -> list[str]:
        if isinstance(value, dict):
            return [x for key, item in value.items() for x in named(str(key), item)]
        return [name] * len(flat_tensors(value))

    names = chain(argument_names(model), repeat(""))
    return [x for name, value in zip(names, example, strict=False) for x in named(name, value)]


def example_of(model: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Arguments:
    """A dict whose keys are not the model's arguments is its one argument."""
    if kwargs and not args and not _takes_by_name(model, kwargs):
        args, kwargs = [dict(kwargs)], {}
    example: Arguments = _compat.tree_map(_as_tensor, joined(args, kwargs))
    return example


def _takes_by_name(model: Any, kwargs: Mapping[str, Any]) -> bool:
    module = model.module() if isinstance(model, torch.export.ExportedProgram) else model
    if isinstance(module, torch.jit.ScriptModule):
        return set(kwargs) <= set(argument_names(module))
    try:
        inspect.signature(getattr(module, "forward", module)).bind(**kwargs)
    except TypeError:
        return False
    return True


def _as_tensor(leaf: Any) -> Any:
    return _converted(leaf, None) if isinstance(leaf, np.ndarray) else leaf


def cause(error: BaseException) -> str:
    """In one line. TorchScript puts the error after its own stack."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
    line = lines[-1] if "TorchScript" in lines[0] else lines[0]
    named = line if line.startswith(type(error).__name__) else f"{type(error).__name__}: {line}"
    return markup.clipped(named, _LONGEST_CAUSE)


def why_refused(model: Any, args: Arguments) -> str | None:
    try:
        run_plainly(model, args)
    except Exception as error:
        return cause(error)
    return None


def read(path: Path, model: Any, example: Arguments | None) -> list[Arguments]:
    """The samples in a .npy, .npz or .pt file."""
    arrays, names = _arrays(path), input_names(model, example) if example else argument_names(model)
    likes: list[Any] = flat_tensors(example) if example else [None] * min(len(names), len(arrays))
    if set(arrays) == set(names[: len(likes)]):
        arrays = {name: arrays[name] for name in names[: len(likes)]}
    values = list(arrays.values())
    if len(likes) != 1 and len(values) != len(likes):
        remedy = f"give a .npz with one array for each of {', '.join(names)}"
        raise SetupError(f"{path} has {len(values)} arrays for {len(likes)} inputs; {remedy}")
    sets = [[value] for value in values] if len(likes) == 1 else [values]
    found: list[Arguments] = []
    for each in sets:
        found += _fitted(path, each, likes, model, example)
        _require_few(path, len(found))
    if len({tuple(x.shape for x in flat_tensors(sample)) for sample in found}) > 1:
        raise SetupError(f"the samples in {path} differ in shape; check each shape on its own")
    return found


def _require_few(path: Path, count: int) -> None:
    if count > MOST_SAMPLES:
        limit = f"over the limit of {MOST_SAMPLES:,}; give a few typical ones"
        raise SetupError(f"{path} holds {count:,} samples or more, which is {limit}")


def _arrays(path: Path) -> Mapping[str, NDArray[Any]]:
    remedy = "write arrays of numbers with numpy.save, numpy.savez or torch.save"
    try:
        with path.open("rb") as file:
            if path.suffix.lower() in (".pt", ".pth"):
                loaded = _compat.tree_map(_as_array, torch.load(file, "cpu", weights_only=True))
            else:
                loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, list | tuple):
                loaded = {str(at): array for at, array in enumerate(loaded)}
            arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except Exception as error:
        why = "it holds pickled objects, or is no numpy file" if "pickle" in str(error) else ""
        raise SetupError(f"{path} cannot be read ({why or cause(error)}); {remedy}") from None
    numeric = (isinstance(x, np.ndarray) and x.dtype.kind in "biuf" for x in arrays.values())
    if not (arrays and all(numeric) and all(x.size for x in arrays.values())):
        raise SetupError(f"{path} is empty, or holds something other than numbers; {remedy}")
    return arrays


def _as_array(tensor: Tensor) -> NDArray[Any]:
    is_real = tensor.is_quantized or tensor.is_floating_point()
    return (
        ((tensor.dequantize() if tensor.is_quantized else tensor).float() if is_real else tensor)
        .detach()
        .numpy()
    )


def _fitted(
    path: Path,
    arrays: Sequence[NDArray[Any]],
    likes: Sequence[Tensor | None],
    model: Any,
    example: Arguments | None,
) -> list[Arguments]:
    """The first reading of the arrays that the model takes."""
    like_example = [_like(array, like) for array, like in zip(arrays, likes, strict=True)]
    readings = [like_example, [array[None] for array in arrays], arrays]
    reasons = []
    for stacks in readings:
        counts = {0 if stack is None or not stack.ndim else len(stack) for stack in stacks}
        if 0 in counts or len(counts - {1}) > 1:
            continue
        _require_few(path, max(counts))
        found = []
        for at in range(max(counts)):  # an array with one sample serves all
            pairs = zip(stacks, likes, strict=True)
            tensors = [_converted(stack[at % len(stack), ...], like) for stack, like in pairs]
            found.append(arranged(tensors, example))
        if (reason := next(filter(None, (why_refused(model, x) for x in found)), None)) is None:
            return found
        reasons.append(reason)
    shapes = ", ".join(str(array.shape) for array in arrays)
    wanted = ", ".join(str(tuple(like.shape)) for like in likes if like is not None)
    remedy = f"give {wanted or 'the shape that it takes'}, or several such along a first axis"
    raise SetupError(f"the model refuses {path}, of shape {shapes} ({reasons[0]}); {remedy}")


def _like(array: NDArray[Any], like: Tensor | None) -> Any:
    """As a stack of samples of the example's shape, if it is one, or a longer batch of them."""
    if like is None:
        return None
    shape = tuple(like.shape)
    in_batches = shape and array.shape[1:] == shape[1:] and array.size % like.numel() == 0
    fits = shape in (array.shape, array.shape[1:], (1, *array.shape)) or in_batches
    return array.reshape(-1, *shape) if fits else None


def _converted(array: NDArray[Any], like: Tensor | None) -> Tensor:
    if like is None and array.dtype.kind == "V":  # bfloat16 and float8, from ml_dtypes
        return as_tensor(np.array(array))
    is_float = array.dtype.kind == "f"
    native = np.float64 if is_float else array.dtype.newbyteorder("=")
    tensor = torch.from_numpy(np.array(array, dtype=native, order="C"))
    if like is None:
        return tensor.float() if is_float else tensor
    if like.is_quantized and is_float:
        grid = (like.q_scale(), like.q_zero_point(), like.dtype)
        return torch.quantize_per_tensor(tensor.float(), *grid)
    cast = tensor.to(codes(like).dtype)
    if not (like.is_floating_point() or torch.equal(cast.double(), tensor.double())):
        remedy = "give whole numbers in its range"
        raise SetupError(f"the model takes {cast.dtype}, which cannot hold this input; {remedy}")
    return _compat.quantized_like(cast, like) if like.is_quantized else cast


def arranged(tensors: Sequence[Tensor], example: Arguments | None) -> Any:
    if example is None:
        return tuple(tensors)
    remaining = iter(tensors)
    return _compat.tree_map(lambda x: next(remaining) if isinstance(x, Tensor) else x, example)
