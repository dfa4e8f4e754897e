"""Finds a converter, or another function of the user's, by its reference."""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from quantfuzz.converters import BUILT_IN, BuiltIn
from quantfuzz.errors import SetupError
from quantfuzz.generators.case import Case
from quantfuzz.generators.domain import DomainError, known
from quantfuzz.generators.flows import FLOWS
from quantfuzz.generators.ops import OPS
from quantfuzz.job import Job
from quantfuzz.protocol import Declaration, declaration_of

Convert = Callable[[Job], Any]


@dataclass(frozen=True)
class Profile:
    """What is known about a converter without its code."""

    name: str
    declared: Declaration = field(default_factory=Declaration)

    @property
    def built_in(self) -> BuiltIn | None:
        return BUILT_IN.get(self.name)

    @property
    def variants(self) -> Mapping[str, Sequence[str]]:
        return self.built_in.variants if self.built_in else {}

    def covers(self, case: Case) -> bool:
        """Whether the case keeps to the declared flows and ops. Any converter has to quantize."""
        ops, flows = self.declared.ops, self.declared.flows
        needed = set(case.graph.ops) - {"quantize"}
        return (flows is None or case.flow in flows) and (ops is None or needed <= set(ops))


@dataclass(frozen=True)
class Converter:
    function: Convert
    profile: Profile


def name_of(reference: str) -> str:
    """What corpus entries call a converter: the same from any folder."""
    place, _, attribute = reference.rpartition(":")
    return f"{Path(place).stem}:{attribute}" if place.endswith(".py") else reference


def resolve(converter: str | Convert) -> Converter:
    if isinstance(converter, str):
        return _load(converter)
    if not callable(converter):
        raise SetupError(f"a converter is a function or its name, not {type(converter).__name__}")
    name = getattr(converter, "__name__", type(converter).__name__)
    return _described(converter, f"{converter.__module__}:{name}")


def check_reference(reference: str) -> None:
    """The checks that need no import."""
    place, _, attribute = reference.rpartition(":")
    if reference in BUILT_IN:
        if reason := BUILT_IN[reference].why_unavailable():
            raise SetupError(f"the converter {reference} is unavailable: {reason}")
    elif not (place and attribute):
        choices = f"{', '.join(BUILT_IN)}, module:function or file.py:function"
        raise SetupError(f"unknown converter {reference!r}; choose from {choices}")
    elif place.endswith(".py") and not Path(place).is_file():
        raise SetupError(f"the converter's file {place} does not exist; check the path")


@cache
def _load(reference: str) -> Converter:
    check_reference(reference)
    built_in = BUILT_IN.get(reference)
    place = f"{built_in.module}:convert" if built_in else reference
    return _described(function_at(place, f"the converter {reference}"), name_of(reference))


def function_at(reference: str, title: str) -> Any:
    """The function that `module:name` or `file.py:name` refers to. Errors call it `title`."""
    place, _, attribute = reference.rpartition(":")
    try:
        module = _import_file(Path(place)) if place.endswith(".py") else _import_module(place)
    except ModuleNotFoundError as error:
        raise SetupError(f"{title} needs {error.name}; install it") from error
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise SetupError(f"importing {place} failed ({cause}); mend it and run again") from error
    function = getattr(module, attribute, None)
    if not callable(function):
        raise SetupError(f"{place} has no function {attribute!r}; check the name after the colon")
    return function


def _described(function: Convert, name: str) -> Converter:
    declared = declaration_of(function)
    try:
        known("op", declared.ops or (), OPS)
        known("flow", declared.flows or (), FLOWS)
    except DomainError as error:
        raise SetupError(f"the converter {name} declares an {error}") from None
    return Converter(function, Profile(name, declared))


def _import_module(name: str) -> ModuleType:
    _search(Path.cwd())
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    _search(path.resolve().parent)  # for its neighbours
    name = f"quantfuzz_converter_{path.stem}"  # a user's onnx.py must not replace the package
    if (known := sys.modules.get(name)) and Path(str(known.__file__)).resolve() == path.resolve():
        return known  # one file may hold both a model and its converter
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _search(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
