"""The Verdict, which is the outcome of one check."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from quantfuzz.core.targets import EMULATED

Name = Literal[
    "pass",
    "inconclusive",
    "mismatch",
    "crash",
    "timeout",
    "unsupported",
    "compiled",
    "roundtrip-changed",
    "reference-bug",
    "harness-error",
]

OF_THE_CONVERTER = ("mismatch", "crash", "timeout")
OF_PYTORCH = ("reference-bug", "roundtrip-changed")

# Symptoms of wrong values. Rounding faults show as the first, and most others as the second.
ONE_STEP = "one-step"
VALUES = "values"
OVERWRITTEN = "overwritten-input"

EMULATED_LABEL = "emulated: "  # The explanation of an emulated result starts with this.
ONNX_EXPORT = "onnx-export"  # the stage in which a job makes its ONNX file
MOST_CHANGE = 0.1  # of the largest value or error, beyond which two failures are not the same
_MOST_ELEMENTS = 0.9  # an explanation of wrong values may miss a few, which round otherwise


@dataclass(frozen=True)
class Transcript:
    """The text that a built-in converter has run, up to where it stopped. repro.py prints it."""

    set_up: tuple[str, ...] = ()  # Imports and functions.
    lines: tuple[str, ...] = ()
    given: tuple[str, ...] = ()  # The variables that the harness has bound.
    onnx_opset: int | None = None  # Of the file that was exported for it, if not the default.
    follows_runner: bool = False  # The converter asked where its result would run.
    # Once the run half is called, its options. `adapters` are those of "fed" and "restored" that
    # the lines have bound.
    load_options: Mapping[str, str] | None = None
    adapters: tuple[str, ...] = ()


@dataclass(frozen=True)
class Verdict:
    """Public are `name`, `stage`, `explanation`, `pinned`, `allowances`, `drift` and `str()`."""

    name: Name
    explanation: str = ""
    stage: str = ""
    # The kind of failure: what was wrong in the outputs, an exception's type or a signal's name.
    symptom: str = ""
    checked_elements: int = 0
    pinned_elements: int = 0
    allowances: Mapping[str, int] = field(default_factory=dict)
    drift: float = 0.0
    proved: frozenset[int] = frozenset()  # the outputs in which a fault would have shown
    provable: bool = False  # for a failure: whether the right outputs would be a pass
    distance: float = math.inf  # for wrong quantized values: how far outside they are, in steps
    output: int | None = None  # the output that shows the failure
    sample: int = 0  # the first input that does
    # Of that output on that input, as numpy arrays: the two ends of the envelope, where NaN allows
    # anything, and the values of the converter and of PyTorch.
    bounds: Any = field(default=None, compare=False, repr=False)
    got: Any = field(default=None, compare=False, repr=False)
    expected: Any = field(default=None, compare=False, repr=False)
    target: str = "cpu"
    read: frozenset[str] = frozenset()  # the forms of the model that the converter asked for
    fell_back: tuple[str, ...] = ()
    chosen: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)  # by a build
    wrong_file: bool = False  # the ONNX file that the converter read accounts for its failure
    file_in_doubt: bool = False  # one runtime agrees on that, and the other cannot run the file
    died: bool = False  # the process did, or was killed
    remark: str = ""  # on a first try that failed through no fault of this case
    transcript: Transcript = field(default=Transcript(), compare=False, repr=False)
    runner: str | None = None  # the command of the runner that gave it
    # The verdict of each runner that was given the model, by its command.
    by_runner: Mapping[str, "Verdict"] = field(default_factory=dict, compare=False, repr=False)
    # If several cases were joined, the verdict on the outputs of each.
    parts: tuple["Verdict", ...] = field(default=(), compare=False, repr=False)

    @staticmethod
    def over(by_runner: Mapping[str, "Verdict"]) -> "Verdict":
        """Give the first failure among the runners' verdicts, or else the first pass."""
        first = min(by_runner.values(), key=lambda x: (not x.is_failure, x.name != "pass"))
        return replace(first, by_runner=by_runner)

    def of_each_part(self) -> list["Verdict"]:
        """Give the verdicts of the cases that were joined, or none if they must be checked apart.

        A crash or a fallback anywhere in the model says nothing about one part of it.
        """
        if self.by_runner:
            rows = [x.of_each_part() for x in self.by_runner.values()]
            columns = zip(*rows, strict=False)
            return [Verdict.over(dict(zip(self.by_runner, x, strict=True))) for x in columns]
        if self.fell_back:
            return []
        shared: dict[str, Any] = {"target": self.target, "read": self.read, "runner": self.runner}
        return [replace(part, **shared) for part in self.parts]

    @property
    def failing_runners(self) -> list[str]:
        return [command for command, own in self.by_runner.items() if own.is_like(self)]

    @property
    def pinned(self) -> float:
        """The share of checked elements that had exactly one allowed code."""
        return self.pinned_elements / max(self.checked_elements, 1)

    @property
    def follows_dataflow(self) -> bool:
        """Whether only the nodes behind its output can be at fault. A quantizer sees all nodes."""
        return self.output is not None and self.stage != "quantize"

    @property
    def is_finding(self) -> bool:
        return self.name in OF_THE_CONVERTER + OF_PYTORCH

    @property
    def is_failure(self) -> bool:
        return self.is_finding or self.name == "harness-error"

    @property
    def blames_exporter(self) -> bool:
        return self.name in OF_THE_CONVERTER and (self.wrong_file or self.stage == ONNX_EXPORT)

    @property
    def wrong(self) -> Any:
        """Which elements of `got` are outside the envelope."""
        low, high = self.bounds
        return ~((low <= self.got) & (self.got <= high)) & (low == low)

    def on(self, target: str, is_emulated: bool = False) -> "Verdict":
        is_emulated |= target == EMULATED
        is_emulated &= self.name not in (*OF_PYTORCH, "harness-error")
        label = EMULATED_LABEL * (is_emulated and not self.explanation.startswith(EMULATED_LABEL))
        return replace(self, target=target, explanation=label + self.explanation)

    def is_like(self, other: "Verdict", any_size: bool = True) -> bool:
        """Whether it is the same kind of failure. Later nodes can magnify an error of one step."""
        symptoms = {self.symptom, other.symptom}
        same_symptom = len(symptoms) == 1 or (any_size and symptoms == {ONE_STEP, VALUES})
        same_blame = self.wrong_file == other.wrong_file or other.file_in_doubt
        return (self.name, self.stage) == (other.name, other.stage) and same_symptom and same_blame

    def is_repeated_by(self, other: "Verdict") -> bool:
        """Whether it failed in the same way, and with about the same values if those are wrong."""
        return self.is_like(other) and (other.got is None or self.is_predicted_by(other.got))

    def is_predicted_by(self, values: Any) -> bool:
        """Whether these are the wrong output: far nearer to it than the envelope is."""
        if self.got is None or values.shape != self.got.shape:
            return False
        if self.bounds is None:  # its shape or dtype is what is wrong
            return values.dtype == self.got.dtype and are_about_equal(values, self.got)
        got, values = self.got.astype(float), values.astype(float)
        is_near = abs(values - got) < abs(got - got.clip(*self.bounds)) / 2
        is_near |= (values == got) | ((values != values) & (got != got))
        return bool(is_near[self.wrong].mean() >= _MOST_ELEMENTS)

    def is_shared_by(self, values: Any) -> bool:
        """Whether these are the wrong output, or nearer to it than to the envelope on the whole."""
        if self.bounds is None or values.shape != self.got.shape or self.is_predicted_by(values):
            return self.is_predicted_by(values)
        got, values = self.got.astype(float), values.astype(float)
        to_ours, to_right = abs(values - got), abs(values - values.clip(*self.bounds))
        return bool(to_ours[self.wrong].sum() <= to_right[self.wrong].sum())

    def __str__(self) -> str:
        stage = f" in stage {self.stage}" if self.stage else ""
        return f"{self.name}{stage}: {self.explanation}"


def are_about_equal(ours: Any, theirs: Any) -> bool:
    """For two outputs of a wrong shape, which have no envelope. Rounding moves none this far."""
    ours, theirs = ours.astype(float), theirs.astype(float)
    largest = abs(theirs[abs(theirs) < float("inf")]).max(initial=0)
    is_far = (abs(ours - theirs) > MOST_CHANGE * largest) & (ours != theirs)
    return not is_far.any()
