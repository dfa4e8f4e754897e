"""Records a model once, and plays its calls back on further inputs, which is much quicker.

Only for models whose steps do not depend on their data, as generated ones never do.
"""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from torch import Tensor

from quantfuzz.oracle import _compat
from quantfuzz.oracle.calling import Arguments, Model, copied, flat_tensors, plain_execution
from quantfuzz.oracle.recorder import Recording, snapshot
from quantfuzz.oracle.trace import INPUT, Ref, leaves, substitute

Tensors = dict[int, Tensor]  # those of a playback, by the id of the recorded tensor


class _Call:
    def __init__(self, function: Any, args: Any, kwargs: Any, results: list[Tensor]) -> None:
        self._function, self._kwargs, self._results = function, kwargs, results
        self._args = _compat.callable_args(function, args)
        self._places = [at for at, arg in enumerate(args) if list(leaves(Tensor, arg))]

    def __call__(self, tensors: Tensors, values: list[Tensor]) -> None:
        def current(tensor: Tensor) -> Tensor:
            return tensors.get(id(tensor), tensor)

        args = list(self._args)
        for at in self._places:
            args[at] = substitute(Tensor, current, args[at])
        kwargs = self._kwargs and substitute(Tensor, current, self._kwargs)
        result = self._function(*args, **kwargs)
        results = [result] if type(result) is Tensor else leaves(Tensor, result)
        tensors.update(zip(map(id, self._results), results, strict=True))


def record_alike(model: Model, inputs: Sequence[Arguments]) -> list[Recording]:
    """A recording for each input. Only the first of each shape runs the model itself."""
    tapes: dict[Any, _Tape] = {}
    recordings: list[Recording] = []
    for args in inputs:
        kind = tuple((tensor.shape, tensor.stride()) for tensor in flat_tensors(args))
        if kind in tapes:
            recordings.append(tapes[kind].play(args))
        else:
            tapes[kind] = _Tape(model, args)
            recordings.append(tapes[kind])
    return recordings


class _Tape(Recording):
    def __init__(self, model: Model, args: Arguments) -> None:
        self._model = model
        self._events: list[Callable[[Tensors, list[Tensor]], None]] = []
        self._inputs: list[Tensor] = []
        self._varying: set[int] = set()
        self._playable, self._writes = True, False
        super().__init__(model, args)
        self._playable &= self.escape is None and not self.guards

    def play(self, args: Arguments) -> Recording:
        """The recording of the same model on other inputs."""
        if not self._playable:
            return Recording(self._model, args)
        inputs = flat_tensors(copied(args) if self._writes else args)
        tensors = dict(zip(map(id, self._inputs), inputs, strict=True))
        other = copy.copy(self)
        other.values = list(self.values)
        with plain_execution():
            for event in self._events:
                event(tensors, other.values)
        other.results = [tensors.get(id(tensor), tensor) for tensor in self.results]
        return other

    def _call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result = super()._call(func, args, kwargs)
        operands = list(leaves(Tensor, (args, tuple(kwargs.values()))))
        self._writes |= _compat.is_mutable(func)
        if _compat.writes_elements(func) and id(kwargs.get("out", args[0])) not in self._varying:
            self._playable = False  # it writes to a constant, which playbacks would share
        # Uninitialized memory is no constant, and each playback needs its own.
        if "empty" in _compat.op_name(func) or any(id(x) in self._varying for x in operands):
            results = list(leaves(Tensor, result))
            self._events.append(_Call(func, args, kwargs, results))
            self._varying.update(map(id, results))
        return result

    def _emit(self, op: str, *details: Any, **more: Any) -> tuple[Ref, ...]:
        refs = super()._emit(op, *details, **more)
        results: Sequence[Tensor] = details[2]
        if op == INPUT:
            self._inputs += results
            self._varying.update(map(id, results))
        for ref, tensor in zip(refs, results, strict=True):
            if not ref.constant:
                self._events.append(partial(self._keep, ref.index, tensor))
                self._playable &= id(tensor) in self._varying
        return refs

    def _keep(self, index: int, tensor: Tensor, tensors: Tensors, values: list[Tensor]) -> None:
        played = tensors[id(tensor)]
        is_plain = not (self._writes or played.is_quantized or played.element_size() == 1)
        values[index] = played if is_plain else snapshot(played)

    def _read(self, tensor: Tensor, label: str = "") -> Ref:
        ref = super()._read(tensor, label)
        # An alias that no op made, such as `.data`, cannot be played back.
        self._playable &= ref.constant or id(tensor) in self._varying
        return ref
