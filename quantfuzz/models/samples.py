"""The inputs that a model is checked on: the user's, and variations of them."""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from quantfuzz import _compat
from quantfuzz.core import markup
from quantfuzz.core.errors import SetupError
from quantfuzz.oracle.recorder import codes, flat_tensors, run_plainly

Arguments = tuple[Any, ...]

# One input alone cannot show that an output depends on it. More cost little on a small model.
_FEWEST, _MOST = 2, 8
_ELEMENTS = 1 << 16  # of the inputs that are judged together
# Shuffling alone changes nothing that a global pool can see. A gain above 1 would leave the range
# that the model was calibrated for.
_GAINS = (0.6, 1.0, 0.8)
_LONGEST_CAUSE = 200


def group_size(example: Arguments) -> int:
    """How many samples are judged together, and so the least that a check uses."""
    elements = sum(tensor.numel() for tensor in flat_tensors(example))
    return min(max(_ELEMENTS // max(elements, 1), _FEWEST), _MOST)


def is_large(example: Arguments) -> bool:
    return group_size(example) == _FEWEST


def with_variations(model: Any, given: Sequence[Arguments]) -> list[Arguments]:
    generator, gains, sources = torch.Generator().manual_seed(0), cycle(_GAINS), cycle(given)

    def varied(leaf: Any, gain: float) -> Any:
        if not isinstance(leaf, Tensor) or not leaf.numel():
            return leaf
        order = torch.randperm(leaf.numel(), generator=generator)
        values = codes(leaf).flatten()[order].reshape(leaf.shape)
        if leaf.is_quantized:
            per_tensor = leaf.qscheme() == torch.per_tensor_affine
            return _compat.quantized_like(values, leaf) if per_tensor else leaf
        if not leaf.is_floating_point():
            return values
        if leaf.numel() > 1 and values.min() == values.max():  # such as the zeros of an export
            return torch.randn(leaf.shape, generator=generator, dtype=leaf.dtype) * gain
        return values * gain

    def variation(args: Arguments, gain: float) -> Any:
        return _compat.tree_map(lambda leaf: varied(leaf, gain), args)

    missing = group_size(given[0]) - len(given)
    found = (variation(next(sources), next(gains)) for _ in range(_MOST))
    # A model may insist on the range or the order of its input.
    taken = (args for args in found if not why_refused(model, args))
    return [*given, *islice(taken, max(missing, 0))]


def as_tensor(leaf: Any) -> Any:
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


def read(
    path: Path, model: Any, example: Arguments | None, names: Sequence[str]
) -> list[Arguments]:
    """The samples in a .npy, .npz or .pt file. `names` are those of the model's arguments."""
    arrays = _arrays(path)
    likes: list[Any] = flat_tensors(example) if example else [None] * min(len(names), len(arrays))
    if set(arrays) == set(names[: len(likes)]):
        arrays = {name: arrays[name] for name in names[: len(likes)]}
    values = list(arrays.values())
    if len(likes) != 1 and len(values) != len(likes):
        remedy = f"give a .npz with one array for each of {', '.join(names)}"
        raise SetupError(f"{path} has {len(values)} arrays for {len(likes)} inputs; {remedy}")
    sets = [[value] for value in values] if len(likes) == 1 else [values]
    found = [sample for each in sets for sample in _fitted(path, each, likes, model, example)]
    if len({tuple(x.shape for x in flat_tensors(sample)) for sample in found}) > 1:
        raise SetupError(f"the samples in {path} differ in shape; check each shape on its own")
    return found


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
    return (tensor.dequantize().float() if is_real else tensor).detach().numpy()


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
        found = []
        for at in range(max(counts)):  # an array with one sample serves all
            pairs = zip(stacks, likes, strict=True)
            tensors = [_converted(stack[at % len(stack), ...], like) for stack, like in pairs]
            found.append(_arranged(tensors, example))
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


def _arranged(tensors: Sequence[Tensor], example: Arguments | None) -> Any:
    if example is None:
        return tuple(tensors)
    remaining = iter(tensors)
    return _compat.tree_map(lambda x: next(remaining) if isinstance(x, Tensor) else x, example)
