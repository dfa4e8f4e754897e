"""Makes an eager model return its intermediate tensors, by watching its calls into PyTorch."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial, wraps
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from quantfuzz import _compat
from quantfuzz.models.sites import Taps
from quantfuzz.oracle.recorder import copied, flat_tensors, plain_execution

# A function, and how many tensors it has given before. Tracers add calls of other functions.
_Key = tuple[Any, int]
_OBSERVER = ".activation_post_process"  # all that is left of a FloatFunctional's own name


class EagerSites:
    def __init__(self, model: nn.Module, args: Sequence[Any]) -> None:
        self._model = model
        self._keys: list[_Key] = []
        self.scopes: list[str] = []
        stack = [""]

        def note(key: _Key, tensor: Tensor) -> None:
            self._keys.append(key)
            self.scopes.append(stack[-1])

        def enter(path: str, *_: Any) -> None:
            if path.endswith(_OBSERVER) and self.scopes:
                self.scopes[-1] = path.removesuffix(_OBSERVER)
            stack.append(path)

        def leave(*_: Any) -> None:
            stack.pop()

        with ExitStack() as hooks:
            for path, module in model.named_modules():
                if not isinstance(module, torch.jit.ScriptModule):
                    hooks.enter_context(module.register_forward_pre_hook(partial(enter, path)))
                    hooks.enter_context(module.register_forward_hook(leave))
            args = copied(args)
            with plain_execution(), _Watcher(note):
                model(*args)

    def returning(self, taps: Taps) -> nn.Module:
        forms = {self._keys[site]: form for site, form in taps.items()}
        kind = type(self._model)

        @wraps(kind.forward)
        def forward(module: nn.Module, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
            found: dict[_Key, Tensor] = {}

            def keep(key: _Key, tensor: Tensor) -> None:
                if key in forms:
                    found[key] = getattr(tensor, form)() if (form := forms[key]) else tensor

            with _Watcher(keep):
                result = kind.forward(module, *args, **kwargs)
            return (*_compat.tree_leaves(result), *(found[key] for key in forms if key in found))

        model = copy.copy(self._model)  # so that every module keeps its name
        model.__class__ = type(kind.__name__, (kind,), {"forward": forward})
        return model


class _Watcher(TorchFunctionMode):
    def __init__(self, see: Callable[[_Key, Tensor], None]) -> None:
        super().__init__()
        self._see = see
        self._counts: Counter[Any] = Counter()

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Iterable[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        for tensor in flat_tensors(result):
            if tensor.dim():  # a tracer does its arithmetic on sizes with scalar tensors
                self._see((func, self._counts[func]), tensor)
                self._counts[func] += 1
        return result
