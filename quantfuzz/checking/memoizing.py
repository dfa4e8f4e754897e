"""Keeps the results of private functions of PyTorch and onnxscript that never see the model.

Each conversion would compute them again, which takes up to half of its time. This changes those
packages for the whole process, and so is only for a sandbox. A release without one is left alone.
"""

import copy
import sys
from collections.abc import Callable, Hashable
from functools import wraps
from types import BuiltinFunctionType, FunctionType
from typing import Any

import torch


def install() -> None:
    """Call this before each case, since a case may be the first to import those modules."""
    _memoize("torch._export.utils", "_materialize_cpp_cia_ops", _registered_ops)
    _memoize("onnxscript._framework_apis.torch_2_5", "get_torchlib_ops", _arguments)
    # A quantizer exports each pattern that it searches for, and may then edit the result.
    exports = "torchao.quantization.pt2e.utils", "_get_aten_graph_module_for_pattern"
    _memoize(*exports, _arguments, copy.deepcopy)


def _memoize(
    home: str, name: str, key_of: Callable[..., Hashable], copied: Callable[[Any], Any] = copy.copy
) -> None:
    original = getattr(sys.modules.get(home), name, None)
    if original is None or hasattr(original, "results"):
        return
    results: dict[Hashable, Any] = {}

    @wraps(original)
    def memoized(*args: Any, **kwargs: Any) -> Any:
        if (key := key_of(*args, **kwargs)) is None:
            return original(*args, **kwargs)
        if key not in results:
            results[key] = original(*args, **kwargs)
        return copied(results[key])

    vars(memoized)["results"] = results
    for module in list(sys.modules.values()):  # Others have imported it by name.
        if getattr(module, "__dict__", {}).get(name) is original:
            setattr(module, name, memoized)


def _registered_ops() -> Hashable:
    """That function gives each of these ops an attribute, dozens of times in one export."""
    return tuple(torch._C._dispatch_get_registrations_for_dispatch_key("CompositeImplicitAutograd"))


def _arguments(*args: Any, **kwargs: Any) -> Hashable:
    """Give None for arguments that cannot be told from others."""
    try:
        return _fingerprint((args, tuple(kwargs.items())))
    except TypeError:
        return None


def _fingerprint(value: Any) -> Hashable:
    """Give all that an export depends on. It does not read the values of its example inputs."""
    if isinstance(value, tuple):
        return tuple(map(_fingerprint, value))
    if isinstance(value, torch.Tensor):
        return value.shape, value.dtype
    if type(value).__name__ == "WrapperModule":
        return _fingerprint(value.fn)
    if isinstance(value, FunctionType):
        held = (*(x.cell_contents for x in value.__closure__ or ()), *(value.__defaults__ or ()))
        if not any(isinstance(x, torch.Tensor) for x in held):  # Those would become constants.
            return value.__code__, _fingerprint(held)
    if value is None or isinstance(value, int | float | str | torch.dtype | BuiltinFunctionType):
        return type(value).__name__, value
    raise TypeError
