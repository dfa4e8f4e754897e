"""The Job that a converter is given: the model, its inputs, the target and the options."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from quantfuzz.core.verdict import Transcript


@dataclass(frozen=True)
class Runner:
    """The Python on which a converted model is to run."""

    command: str
    machine: str  # As `platform.machine()` gives it, such as "aarch64".
    cpu_flags: frozenset[str] = frozenset()  # As in /proc/cpuinfo, such as "asimddp".
    emulated: bool = False
    versions: Mapping[str, str] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)  # From the run half's `facts`.

    def __str__(self) -> str:
        """Describe it without its command, which means nothing on another machine."""
        own = [f"{name} {x}" for name, x in self.versions.items() if name != "numpy"]
        return ", ".join(["emulated " * self.emulated + self.machine, *own])


@dataclass(frozen=True)
class InputSpec:
    """One of the arrays that `run` will get."""

    shape: tuple[int, ...]
    dtype: str  # numpy's name
    scale: float | None = None  # of a natively quantized tensor, which arrives as its codes
    zero_point: int | None = None
    batch_range: tuple[int, int, int] | None = None  # min, opt and max of a dynamic axis 0
    # The smallest and the largest shape, if one conversion keeps state over calls that differ.
    shape_range: tuple[tuple[int, ...], tuple[int, ...]] | None = None


@dataclass
class Notes:
    """What a converter tells the harness about one conversion."""

    fallbacks: list[str | None] = field(default_factory=list)
    chosen: dict[str, str] = field(default_factory=dict)  # Options that repeat its own choices.
    # Other runtimes for the file that an exporter gave it, by name.
    referees: dict[str, Callable[..., Any]] = field(default_factory=dict)
    # These two are slow, and are called only for a user's model. The first says how the model was
    # rewritten, and the second lists the dtype and the size of each constant in the result.
    rewrites: Callable[[], list[str]] = list
    constants: Callable[[], list[tuple[str, int]]] = list


class Host(Protocol):
    """The harness's side of a job."""

    read: set[str]  # "model", "program" and the formats that the converter has asked for
    notes: Notes
    transcript: Transcript

    @property
    def runs_here(self) -> bool: ...

    def asked_for_runner(self) -> Runner | None: ...

    def transcribe(self, transcript: Transcript) -> None: ...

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

    @property
    def runner(self) -> Runner | None:
        """Where the result will run, or None for here. Reading it gets a conversion for each."""
        return self._host.asked_for_runner()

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
        self._host.notes.fallbacks.append(None if what is None else str(what))
