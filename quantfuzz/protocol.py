"""What a converter may say about itself."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar, overload

Function = TypeVar("Function", bound=Callable[..., Any])


class Unsupported(Exception):
    """Raised by a converter to decline a model. Every other exception is a crash."""


class NoSuchForm(Unsupported):
    """PyTorch cannot give the model in the form that a converter asked for."""


class OnlyCompiled(Exception):
    """Raised by a built-in converter that has built a model for a device that is absent."""


@dataclass(frozen=True)
class Declaration:
    ops: tuple[str, ...] | None = None
    flows: tuple[str, ...] | None = None
    version: str | None = None
    dynamic_batch: bool = False


@overload
def converter(function: Function, /) -> Function: ...


@overload
def converter(
    *,
    ops: Iterable[str] | None = None,
    flows: Iterable[str] | None = None,
    version: str | None = None,
    dynamic_batch: bool = False,
) -> Callable[[Function], Function]: ...


def converter(
    function: Any = None,
    /,
    *,
    ops: Iterable[str] | None = None,
    flows: Iterable[str] | None = None,
    version: str | None = None,
    dynamic_batch: bool = False,
) -> Any:
    """Declare what a converter function supports. Runs then draw only such cases.

    Args:
        ops: Names from `quantfuzz list`. Declining a model made of these is a crash.
        flows: Names from `quantfuzz list`.
        version: Recorded in findings and corpus entries.
        dynamic_batch: Whether one conversion serves every batch size in `InputSpec.batch_range`.
    """
    text = None if version is None else str(version)
    declaration = Declaration(_names(ops), _names(flows), text, dynamic_batch)

    def declare(function: Any) -> Any:
        function.quantfuzz_declaration = declaration
        return function

    return declare if function is None else declare(function)


def _names(names: Iterable[str] | None) -> tuple[str, ...] | None:
    if names is None:
        return None
    return tuple(names.split(",") if isinstance(names, str) else names)


def declaration_of(function: object) -> Declaration:
    return getattr(function, "quantfuzz_declaration", Declaration())
