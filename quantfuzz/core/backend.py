"""The one interface of every system under test, and the decorator that declares a user's."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from random import Random
from types import SimpleNamespace
from typing import Any, Protocol, Self, TypeVar, overload

from quantfuzz.core import environment
from quantfuzz.core.errors import SetupError
from quantfuzz.core.job import Job
from quantfuzz.core.settings import Settings
from quantfuzz.core.targets import CPU
from quantfuzz.core.verdict import Verdict
from quantfuzz.oracle.tolerance import STRICT, Tolerance

Function = TypeVar("Function", bound=Callable[..., Any])
Convert = Callable[[Job], Any]  # it gives a function from arrays to a list of arrays
Options = Mapping[str, Sequence[str]]  # each one's values
Build = Mapping[str, str]  # one value of each


class BuildTrials(Protocol):
    """A failing case, on which a backend tries other builds."""

    def keeps(self, build: Build) -> bool:
        """Whether it fails alike. If so, that is the case's build from now on."""

    def judge(self, build: Build, compile_only: bool = False) -> Verdict | None: ...


@dataclass(frozen=True, kw_only=True)
class Backend:
    """A converter function, with all that the harness knows of it. `converter` has the fields."""

    name: str = ""
    convert: Convert
    ops: tuple[str, ...] | None = None
    flows: tuple[str, ...] | None = None
    schemes: tuple[str, ...] | None = None
    version: str | None = None
    dynamic_batch: bool = False
    accepts: Callable[[Any], object] | None = None
    options: Options = field(default_factory=dict)  # reducing tries the first of each
    quantizer: Callable[[], Any] | None = None
    roundtrips: tuple[str, ...] = ()  # that it makes itself, when an option of that name is set
    # The options that together say how it builds. The first names the build, and the others are
    # details of that one, such as its passes. The methods below draw and reduce them.
    build_keys: tuple[str, ...] = ()
    leading: tuple[str, ...] = ()  # options that are drawn first, since what it takes follows them

    def without_code(self) -> Self:
        """For processes that have not imported the user's code."""
        code: dict[str, Any] = {
            name: _elsewhere for name in ("convert", "accepts", "quantizer") if getattr(self, name)
        }
        return replace(self, **code)

    def default_options(self) -> dict[str, str]:
        return {key: values[0] for key, values in self.options.items()}

    def usual_roundtrips(self) -> Sequence[str] | None:
        """What `--roundtrips` is unless it is given, or None for all."""
        return None

    def liberties(self, options: Build) -> Mapping[str, Any]:
        """Fields of Tolerance, for what its own docs or source say that it does."""
        return {}

    def tolerance(self, text: str, options: Build) -> Tolerance:
        given = Tolerance.parse(text)
        return given if given == STRICT else replace(given, **self.liberties(options))

    def accepts_under(self, options: Build) -> Callable[[Any], object] | None:
        return self.accepts

    @property
    def has_quantizer(self) -> bool:
        return self.quantizer_under({}) is not None

    def quantizer_under(self, options: Build) -> Callable[[], Any] | None:
        return self.quantizer

    def check(self, settings: Settings) -> None:
        """Raises SetupError for options or a target that it does not have."""

    def absence(self, target: str) -> str | None:
        """Why a model for this target can only be built here, and what checks it all the same."""
        return None

    def runs_in(self, stage: str) -> bool:
        """Whether the stage may need the target's device. A user may name one inside `run`."""
        return stage not in ("convert", "import", "compile")

    def is_refusal(self, error: BaseException, stage: str) -> bool:
        """Whether an exception other than Unsupported declines the model."""
        return False

    def component(self, verdict: Verdict, needs: Sequence[str] = ()) -> str:
        """Whose bug it is. `needs` are the round-trips and options that it is shown to need.

        An option is there as KEY, and as KEY=VALUE for each value under which it was seen.
        """
        return self.name

    def package_of(self, component: str) -> str | None:
        """The one on whose version that component's bugs depend."""
        return None

    def completed(self, build: Build, rng: Random | None = None) -> Build:
        """With its details written out. With `rng`, those that are missing are drawn."""
        return build

    def simplify(self, build: Build, trials: BuildTrials) -> None:
        """Tries simpler builds."""

    def pinpoint(self, build: Build, trials: BuildTrials) -> list[str]:
        """The last step of a reduction. Gives notes that name the guilty part of the build."""
        return []

    def needed_traits(self, build: Build) -> list[str]:
        """For the matcher of a failure whose build has been reduced to this one."""
        return []

    def notes(self, seen: Build, reduced: Build | None) -> list[str]:
        """On the build that a failure was seen under, and the one that it was reduced to."""
        return []

    def why_invalid(self, options: Build) -> str | None:
        """Of the options of a stored case."""
        return None


@dataclass(frozen=True, kw_only=True)
class BuiltIn(Backend):
    """One that ships with quantfuzz. A reproducer holds the text of its function."""

    summary: str
    package: str  # whose version is its own
    needs: Mapping[str, str]  # modules, to the packages that have them
    extra: str = ""  # of quantfuzz, which installs them
    own_quantizer: Callable[[Any], Any] | None = None  # as `quantizer`, but given `job.options`
    dynamic_option: tuple[str, str] | None = None  # under which that takes scales at run time
    imports: tuple[str, ...] = ()  # the slow ones, which workers make once
    defaults: Mapping[str, str] = field(default_factory=dict)  # of options, outside a run
    undrawn: Options = field(default_factory=dict)  # further options
    logged_limits: tuple[str, ...] = ()  # by which its log, not its exception, declines a model
    reads_onnx: bool = False
    onnx_options: Mapping[str, str] = field(default_factory=dict)  # that make it do so
    default_for: str = ""  # "model" or "onnx", if it is used unless another is named
    # The file that runs its libraries in a bundle. With the option `bundle`, the converter must
    # write one to that folder, and give a function that returns the arrays that the library takes.
    runtime: Path | None = None

    @property
    def option_names(self) -> list[str]:
        return list(dict.fromkeys([*self.options, *self.undrawn, *self.build_keys]))

    def default_options(self) -> dict[str, str]:
        return dict(self.defaults)

    def package_of(self, component: str) -> str | None:
        return self.package

    def reads_onnx_under(self, options: Build) -> bool:
        return self.reads_onnx and self.onnx_options.items() <= options.items()

    def with_version(self) -> Self:
        return replace(self, version=environment.version(self.package))

    def why_unavailable(self) -> str | None:
        missing = [package for module, package in self.needs.items() if not find_spec(module)]
        return f"it needs {' '.join(missing)}; run {self.install_command()}" if missing else None

    def install_command(self) -> str:
        """It names the packages, since no index has quantfuzz itself."""
        wanted = environment.requirements(self.extra) or self.needs.values()
        return shlex.join(["pip", "install", *wanted])

    def quantizer_under(self, options: Build) -> Callable[[], Any] | None:
        return self.own_quantizer and partial(self.own_quantizer, SimpleNamespace(options=options))

    def check(self, settings: Settings) -> None:
        options = {**self.options, **self.undrawn}
        for key, value in settings.options.items():
            if key not in self.option_names:
                choices = ", ".join(self.option_names)
                raise SetupError(f"unknown option {key!r}; choose from {choices}")
            if key not in self.build_keys and value not in options[key]:
                values = ", ".join(dict.fromkeys(options[key]))
                raise SetupError(f"unknown value {value!r} of option {key}; choose from {values}")
        if problem := self.why_invalid(settings.options):
            raise SetupError(problem)
        self.absence(settings.target)

    def absence(self, target: str) -> str | None:
        if target != CPU:
            raise SetupError(f"{self.name} runs only with --target cpu")
        return None

    def bundle_host(self, target: str) -> dict[str, str]:
        """What a machine needs to run its libraries. Raises SetupError if none can be built."""
        raise NotImplementedError


def _elsewhere(*_: object) -> Any:
    raise RuntimeError("a converter's code runs only in a sandbox")


@overload
def converter(function: Function, /, **declarations: Any) -> Function: ...


@overload
def converter(
    *,
    ops: Iterable[str] | None = None,
    flows: Iterable[str] | None = None,
    schemes: Iterable[str] | None = None,
    version: str | None = None,
    dynamic_batch: bool = False,
    accepts: Callable[[Any], object] | None = None,
    options: Mapping[str, Iterable[object]] | None = None,
    quantizer: Callable[[], Any] | None = None,
) -> Callable[[Function], Function]: ...


def converter(function: Any = None, /, **declarations: Any) -> Any:
    """Declare what a converter function supports. Runs then draw only such cases.

    Args:
        ops: Names from `quantfuzz list`. Declining a model made of these is a crash.
        flows: Names from `quantfuzz list`.
        schemes: Names from `quantfuzz list`.
        version: Recorded in findings and corpus entries.
        dynamic_batch: Whether one conversion serves every batch size in `InputSpec.batch_range`.
        accepts: Is shown a node's `op`, `args`, `shapes`, `schemes`, `layout`, `precision` and
            `constant`. What it refuses is not drawn.
        options: The values of each, which cases draw for `Job.options`. The first is the default.
        quantizer: Makes the converter's own PT2E quantizer, for the pt2e flow to use.
    """
    declared = {key: _declared(key, x) for key, x in declarations.items() if x is not None}

    def declare(function: Any) -> Any:
        function.quantfuzz_declared = declared
        return function

    return declare if function is None else declare(function)


def _declared(key: str, value: Any) -> Any:
    if key in ("ops", "flows", "schemes"):
        return tuple(map(str.strip, value.split(",")) if isinstance(value, str) else value)
    if key in ("accepts", "quantizer") and not callable(value):
        raise TypeError(f"{key} must be a function, not {type(value).__name__}")
    if key == "options":
        lists = {name: [x] if isinstance(x, str | int) else list(x) for name, x in value.items()}
        if empty := [name for name, values in lists.items() if not values]:
            raise ValueError(f"the option {empty[0]} has no values")
        return {name: tuple(map(option_text, values)) for name, values in lists.items()}
    if key not in ("version", "dynamic_batch", "accepts", "quantizer"):
        raise TypeError(f"converter() got an unexpected keyword argument {key!r}")
    return str(value) if key == "version" else value


def option_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
