"""Runs a model under a dispatch mode, and writes down what it does as a Trace.

Tensors are known by their storage. Each write makes a new Ref, and reading through another
layout makes a VIEW step, so neither in-place ops nor views need a rule.
"""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from quantfuzz.oracle import _compat
from quantfuzz.oracle.grid import Grid
from quantfuzz.oracle.rules import RULES
from quantfuzz.oracle.rules.quantization import NATIVE_DEQUANTIZE
from quantfuzz.oracle.trace import (
    CONSTANT,
    INPUT,
    VIEW,
    Layout,
    Packed,
    Ref,
    Step,
    Trace,
    leaves,
    substitute,
)

Model = Callable[..., Any]
Arguments = Sequence[Any]

_OPERAND = (Tensor, torch.ScriptObject)

# These take a tensor only for its shape or its quantization.
_BLIND = {
    *("aten::q_scale", "aten::q_zero_point", "aten::qscheme", "aten::is_same_size"),
    *("aten::zeros_like", "aten::ones_like", "aten::full_like"),
    *("aten::new_zeros", "aten::new_ones", "aten::new_full"),
}
# linear and matmul flatten their operands, and reshape the product.
_FLAT_PRODUCTS = ("aten::addmm", "aten::mm", "aten::bmm")
_RESHAPES = ("aten::view", "aten::_unsafe_view")


@contextmanager
def plain_execution() -> Iterator[None]:
    # inference_mode changes the names of ops, and TorchScript's optimizer hides some.
    with torch.no_grad(), torch.jit.optimized_execution(False):
        yield


def codes(tensor: Tensor) -> Tensor:
    return tensor.int_repr() if tensor.is_quantized else tensor.detach()


def snapshot(tensor: Tensor) -> Tensor:
    return tensor.int_repr() if tensor.is_quantized else tensor.detach().clone()


def _is_flat(tree: Any) -> bool:
    """Most arguments are, and pytree takes longer than a small op."""
    return type(tree) is tuple and all(type(leaf) is Tensor for leaf in tree)


def flat_tensors(tree: Any) -> list[Tensor]:
    if _is_flat(tree):
        return list(tree)
    return [leaf for leaf in _compat.tree_leaves(tree) if isinstance(leaf, Tensor)]


def run_plainly(model: Model, args: Arguments) -> list[Tensor]:
    with plain_execution():
        return flat_tensors(model(*copied(args)))


def copied(args: Arguments) -> Any:
    """A model may overwrite its inputs. The copies keep their memory format."""

    def one(leaf: Any) -> Any:
        plain = isinstance(leaf, Tensor) and not leaf.is_quantized
        return leaf.detach().clone() if plain else copy.deepcopy(leaf)

    return tuple(map(one, args)) if _is_flat(args) else _compat.tree_map(one, args)


@dataclass
class _Storage:
    owner: Tensor  # while it lives, no other tensor gets the same address
    writes: dict[Layout, Ref] = field(default_factory=dict)  # oldest first
    reads: dict[Layout, Ref] = field(default_factory=dict)  # valid until the next write


class Recording(_compat.DispatchMode):
    """One run of a model. An exception from the constructor is the model's own."""

    def __init__(self, model: Model, args: Arguments) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.values: list[Tensor] = []
        self.escape: tuple[int, str] | None = None  # the first step after data became a number
        self._storages: dict[int, _Storage] = {}
        args = copied(args)
        self.shapes = [tensor.shape for tensor in flat_tensors(args)]
        for tensor in flat_tensors(args):
            self._write(tensor, self._emit(INPUT, (), {}, [tensor], constant=False)[0])
        with plain_execution(), self:
            result = model(*args)
        self.results = flat_tensors(result)
        self.outputs = [self._read(tensor) for tensor in self.results]
        self._storages.clear()

    @property
    def is_native(self) -> bool:
        """Whether the model has natively quantized tensors."""
        return any(step.op.startswith("quantized::") or step.results[0].grid for step in self.steps)

    @property
    def is_quantized(self) -> bool:
        return self.is_native or any("quantized_decomposed" in step.op for step in self.steps)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs, name = kwargs or {}, _compat.op_name(func)
        op, writes = name.removesuffix("_"), _compat.writes_elements(func)
        if op in _BLIND:
            return func(*args, **kwargs)
        if op == NATIVE_DEQUANTIZE and isinstance(args[0], list | tuple):
            one = torch.ops.aten.dequantize.self
            return [self.__torch_dispatch__(one, types, (tensor,)) for tensor in args[0]]
        tensors = list(leaves(Tensor, (args, tuple(kwargs.values()))))
        if writes and tensors:
            self._track(kwargs.get("out", tensors[0]))
        addresses = {_address(tensor) for tensor in tensors}
        # Operands are read first, since the op may overwrite them and change their scales.
        operands, keywords = substitute(_OPERAND, self._operand, (args, kwargs))
        keywords.pop("out", None)
        constant = all(ref.constant for ref in leaves(Ref, (operands, *keywords.values())))
        result = self._call(func, args, kwargs)

        results = list(leaves(Tensor, result))
        aliases = results and all(_address(tensor) in addresses for tensor in results)
        if aliases and not writes and op not in RULES:
            for tensor in results:
                self._read(tensor, label=op)
            if op in _RESHAPES and len(self.steps) > 1 and self.steps[-2].op in _FLAT_PRODUCTS:
                self._start_from(results[0], self.steps[-2].results[0])
        elif results:
            constant = constant and "empty" not in op
            # Ops on constants keep their rules, as a weight can lie on a tie.
            op = CONSTANT if constant and op not in RULES else op
            refs = self._emit(
                op, operands, keywords, results, constant, _compat.argument_names(func)
            )
            for tensor, ref in zip(results, refs, strict=True):
                self._write(tensor, ref)
        elif result is not None and not constant and self.escape is None:
            self.escape = (len(self.steps), name)
        return result

    def _call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        return _compat.call(func, args, kwargs)

    def _operand(self, value: Any) -> Ref | Packed:
        return self._read(value) if isinstance(value, Tensor) else Packed(value)

    def _read(self, tensor: Tensor, label: str = "") -> Ref:
        storage, layout = self._storages.get(_address(tensor)), _layout(tensor)
        if storage is None:
            return self._emit(CONSTANT, (), {}, [tensor], constant=True)[0]
        if layout not in storage.reads:
            sources = [(ref, written) for written, ref in storage.writes.items()]
            constant = all(ref.constant for ref, _ in sources)
            op = VIEW if storage.owner.dtype == tensor.dtype else "a view as another dtype"
            [storage.reads[layout]] = self._emit(op, (layout, sources), {}, [tensor], constant)
            self.steps[-1] = replace(self.steps[-1], label=label)
        ref = storage.reads[layout]
        return replace(ref, grid=Grid.of(tensor)) if ref.grid else ref

    def _write(self, tensor: Tensor, ref: Ref) -> None:
        if tensor.numel():
            storage, layout = (
                self._storages.setdefault(_address(tensor), _Storage(tensor)),
                _layout(tensor),
            )
            storage.writes.pop(layout, None)
            storage.writes[layout] = ref
            storage.reads = {layout: ref}

    def _start_from(self, view: Tensor, product: Ref) -> None:
        """A model can return only this view of the product, so later views are made from it."""
        storage, layout = self._storages.get(_address(view)), _layout(view)
        is_whole = view.numel() == math.prod(product.shape) and view.is_contiguous()
        if storage and is_whole and list(storage.writes.values()) == [product]:
            storage.writes = {layout: storage.reads[layout]}

    def _track(self, tensor: Tensor) -> None:
        """Keep the whole of a constant that is about to be overwritten, perhaps in part."""
        if _address(tensor) not in self._storages and not tensor.is_quantized:
            size = tensor.untyped_storage().nbytes() // tensor.element_size()
            whole = tensor.as_strided((size,), (1,), 0)
            self._write(whole, self._read(whole))

    def _emit(
        self,
        op: str,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        results: Sequence[Tensor],
        constant: bool,
        names: Sequence[str] = (),
    ) -> tuple[Ref, ...]:
        refs = tuple(
            Ref(index, tuple(tensor.shape), tensor.dtype, Grid.of(tensor), constant)
            for index, tensor in enumerate(results, len(self.values))
        )
        self.values += map(snapshot, results)
        self.steps.append(Step(op, args, kwargs, refs, names))
        return refs


def _address(tensor: Tensor) -> int:
    return int(tensor.untyped_storage().data_ptr())


def _layout(tensor: Tensor) -> Layout:
    return Layout(tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset()))


def merge(recordings: Sequence[Recording]) -> list[Trace]:
    """One trace for each shape of the inputs."""
    groups: dict[tuple[torch.Size, ...], list[int]] = {}
    for sample, recording in enumerate(recordings):
        groups.setdefault(tuple(recording.shapes), []).append(sample)
    return [_common_trace(group, [recordings[i] for i in group]) for group in groups.values()]


def _common_trace(samples: list[int], recordings: Sequence[Recording]) -> Trace:
    first = recordings[0]
    length, cause = first.escape or (len(first.steps), None)
    for other in recordings[1:]:
        if (shared := _shared_steps(first, other)) < length:
            length, cause = shared, f"{first.steps[shared].name}, which differs between inputs"
    steps = first.steps[:length]
    values = {
        ref.index: first.values[ref.index]
        if ref.constant
        else torch.stack([recording.values[ref.index] for recording in recordings])
        for step in steps
        for ref in step.results
    }
    outputs = [
        ref
        if ref.index in values and all(r.outputs[at : at + 1] == [ref] for r in recordings)
        else None
        for at, ref in enumerate(first.outputs)
    ]
    return Trace(samples, steps, values, outputs, torch.backends.quantized.engine, cause)


def _shared_steps(first: Recording, other: Recording) -> int:
    if first.steps is other.steps:  # a playback
        return len(first.steps)
    for count, (ours, theirs) in enumerate(zip(first.steps, other.steps, strict=False)):
        # Data that left through .numpy() comes back as a constant that is not constant.
        constants = [ref.index for ref in ours.results if ours.op == CONSTANT]
        if ours != theirs or not all(
            identical(first.values[i], other.values[i]) for i in constants
        ):
            return count
    return min(len(first.steps), len(other.steps))


def identical(a: Tensor, b: Tensor) -> bool:
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        return False
    return torch.equal(a, b) or bool(((a == b) | (a.isnan() & b.isnan())).all())
