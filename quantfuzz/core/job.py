"""The Job that a converter is given: the model, its inputs, the target and the options."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

# In its workdir, a built-in converter may list the dtype and size of each constant that it made.
CONSTANTS_FILE = "constants.json"


@dataclass(frozen=True)
class InputSpec:
    """One of the arrays that `run` will get."""

    shape: tuple[int, ...]
    dtype: str  # numpy's name
    scale: float | None = None  # of a natively quantized tensor, which arrives as its codes
    zero_point: int | None = None
    batch_range: tuple[int, int, int] | None = None  # min, opt and max of a dynamic axis 0


class Host(Protocol):
    """The harness's side of a job."""

    read: set[str]  # "model", "program" and the formats that the converter has asked for
    fallbacks: list[str | None]
    rewrites: list[Callable[[], list[str]]]  # slow, and so called only for a user's model
    chosen: dict[str, str]
    referees: dict[str, Callable[..., Any]]

    def stage(self, name: str) -> AbstractContextManager[None]: ...

    def program(self, job: "Job") -> Any: ...

    def path(self, job: "Job", format: str) -> Path: ...


@dataclass
class Job:
    """A model to convert. Only quantfuzz makes one."""

    model: Any  # callable, after its round-trips
    example_inputs: tuple[Any, ...]
    input_specs: tuple[InputSpec, ...]  # flat, in pytree order
    target: str
    options: Mapping[str, str]
    workdir: Path  # removed after the check
    _host: Host = field(repr=False)
    example_kwargs: dict[str, Any] = field(default_factory=dict)  # after the others, in `run`

    def __getattribute__(self, name: str) -> Any:
        if name == "model":  # a converter that never reads it is spared some round-trips
            self._host.read.add(name)
        return super().__getattribute__(name)

    def stage(self, name: str) -> AbstractContextManager[None]:
        """Name the work inside this `with`. A crash is reported under that name."""
        return self._host.stage(str(name))

    def exported_program(self) -> Any:
        """The model as a torch.export.ExportedProgram. Raises Unsupported if it cannot be one."""
        self._host.read.add("program")
        return self._host.program(self)

    def path(self, format: str) -> Path:
        """The model saved as "torchscript", "pt2" or "onnx". Raises Unsupported if it cannot be."""
        self._host.read.add(format)
        return self._host.path(self, format)

    def fell_back(self, what: str | None = None) -> None:
        """Say that `what` ran outside the system under test. If all did, the case is declined."""
        self._host.fallbacks.append(None if what is None else str(what))

    def _left_out(self, *ops: str | None) -> None:
        """For a built-in converter: as `fell_back`, but left out of its reproducer."""
        self._host.fallbacks += ops

    def _rewrote(self, describe: Callable[[], list[str]]) -> None:
        """For a built-in converter: says how it changed the model, and what a user has to do."""
        self._host.rewrites.append(describe)

    def _chose(self, option: str, value: str) -> None:
        """For a built-in converter: the option that would repeat what it has chosen by itself."""
        self._host.chosen[option] = value

    def _may_ask(self, name: str, run: Callable[..., Any]) -> None:
        """For a built-in converter: another runtime for the file that an exporter gave it."""
        self._host.referees[name] = run


@contextmanager
def all_of(contexts: Iterable[AbstractContextManager[Any]]) -> Iterator[None]:
    """For a built-in converter, whose reproducer has these in one `with`."""
    with ExitStack() as stack:
        for context in contexts:
            stack.enter_context(context)
        yield
