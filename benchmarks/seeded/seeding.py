"""Puts a fault into qrelax from outside, by standing in for its lowerings."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from unittest import mock

import quantfuzz
from qrelax import UnsupportedError
from qrelax.registry import LOWERINGS
from qrelax.value import Value
from quantfuzz.backends import qrelax as via_qrelax
from quantfuzz.core.backend import Convert
from quantfuzz.core.job import Job

_RIGHT = dict(LOWERINGS)

QUANTIZE = "(aten|quantized_decomposed)::quantize_per_tensor"
DEQUANTIZE = "aten::dequantize|quantized_decomposed::dequantize_per_tensor"


@dataclass(frozen=True)
class Fault:
    name: str
    convert: Convert
    description: str
    report: str  # the public bug that it restates
    ops: tuple[str, ...]  # a reduced finding names one of these, if there are any
    tolerance: str  # the widest under which it can be seen


FAULTS: dict[str, Fault] = {}


@dataclass(frozen=True)
class Call:
    """One op of the model. Its arguments are found by position or by name, defaults included."""

    name: str
    bound: inspect.BoundArguments
    job: Job
    producers: dict[Value, "Call"]

    def __getitem__(self, key: int | str) -> Any:
        return self.bound.args[key] if isinstance(key, int) else self.bound.arguments[key]

    def right(self, *leading: Any, **named: Any) -> Any:
        """What qrelax makes of the op, with these arguments in place of its own."""
        arguments = self.bound.arguments
        changed = {**arguments, **dict(zip(arguments, leading, strict=False)), **named}
        bound = inspect.BoundArguments(self.bound.signature, changed)
        return lower(self.name, *bound.args, **bound.kwargs)

    def producer(self, value: Value, names: str = ".*") -> "Call | None":
        """The op that made `value`, if its name matches."""
        call = self.producers.get(value)
        return call if call and re.fullmatch(names, call.name) else None


# Gives the faulty result, or None where the fault does not strike.
Wrong = Callable[[Call], Value | None]


def lower(name: str, *args: Any, **kwargs: Any) -> Any:
    return _RIGHT[name].function(*args, **kwargs)


def each_rank(*stems: str) -> tuple[str, ...]:
    return tuple(f"{stem}{rank}d" for stem in stems for rank in (1, 2, 3))


@quantfuzz.converter(dynamic_batch=True)
def clean(job: Job) -> Any:
    """qrelax with no fault."""
    job.options = {"build": "quick", **job.options}
    try:
        return via_qrelax.convert(job)
    except UnsupportedError as error:
        raise quantfuzz.Unsupported(str(error)) from None


def fault(
    report: str, ops: Sequence[str] = (), tolerance: str = "default"
) -> Callable[[Convert], Convert]:
    """Enter a converter in `FAULTS`. The first line of its docstring describes it."""

    def register(convert: Convert) -> Convert:
        name, description = convert.__name__, str(convert.__doc__).splitlines()[0]
        FAULTS[name] = Fault(name, convert, description, report, tuple(ops), tolerance)
        return quantfuzz.converter(convert, dynamic_batch=True)

    return register


def lowers(*patterns: str, base: Convert = clean) -> Callable[[Wrong], Convert]:
    """Make a converter in which the function lowers the ops whose names match a pattern."""
    for pattern in patterns:
        assert any(re.fullmatch(pattern, name) for name in _RIGHT), f"no lowering is {pattern}"
    struck = {name for name in _RIGHT if re.fullmatch("|".join(patterns), name)}

    def make(wrong: Wrong) -> Convert:
        def convert(job: Job) -> Any:
            producers: dict[Value, Call] = {}

            def stand_in(name: str, /, *args: Any, **kwargs: Any) -> Any:
                call = Call(name, _RIGHT[name].signature.bind(*args, **kwargs), job, producers)
                call.bound.apply_defaults()
                result = (name in struck and wrong(call)) or lower(name, *args, **kwargs)
                # An op that hands its operand on, such as clone, has not made it.
                if isinstance(result, Value) and not any(result is arg for arg in args):
                    producers.setdefault(result, call)
                return result

            table = {n: replace(old, function=partial(stand_in, n)) for n, old in _RIGHT.items()}
            with mock.patch.dict(LOWERINGS, table):
                return base(job)

        convert.__name__, convert.__doc__ = wrong.__name__, wrong.__doc__
        return convert

    return make
