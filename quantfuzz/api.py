"""Checking from Python. It runs in the caller's process."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from quantfuzz.checking import Check
from quantfuzz.generators.case import Case
from quantfuzz.generators.domain import why_not_buildable
from quantfuzz.layers.examination import Examination
from quantfuzz.layers.subject import Subject
from quantfuzz.layers.survey import survey
from quantfuzz.layers.trial import Bench
from quantfuzz.loading import Convert, resolve
from quantfuzz.oracle.tolerance import Tolerance
from quantfuzz.settings import DEFAULT_CONVERTER, Settings
from quantfuzz.verdict import OF_THE_CONVERTER, Verdict


def check(
    case_or_model: Any,
    converter: str | Convert = DEFAULT_CONVERTER,
    example_inputs: Sequence[Any] | None = None,
    *,
    target: str = "cpu",
    tolerance: str = "default",
    options: Mapping[str, str] | None = None,
) -> Verdict:
    """Convert a case or a quantized model, run it, and judge the outputs.

    A model is converted as given, and with its layers returned too. A mismatch names the first
    wrong layer.

    Args:
        case_or_model: A `Case`, a callable PyTorch model or an ExportedProgram.
        converter: A converter function, or a reference as for `--converter`.
        example_inputs: The model's arguments. Shuffled and scaled copies are checked too.
        target: "cpu" or a TVM target string.
        tolerance: "default", "strict" or "steps=N".
        options: For `Job.options`.

    Raises:
        ValueError: An argument is wrong, or the model is not quantized.
    """
    Tolerance.parse(tolerance)
    loaded = resolve(converter)
    settings = Settings(loaded.profile.name, dict(options or {}), target, tolerance)
    if built_in := loaded.profile.built_in:
        built_in.check(settings)
    if isinstance(case_or_model, Case):
        if example_inputs is not None:
            raise ValueError("a Case holds its own inputs; leave out example_inputs")
        if reason := why_not_buildable(case_or_model):
            raise ValueError(f"this case cannot be built here: {reason}")
        return Check(loaded, settings).of_case(case_or_model)
    is_model = callable(case_or_model) or isinstance(case_or_model, torch.export.ExportedProgram)
    if not is_model or not isinstance(example_inputs, tuple | list):
        raise ValueError("give a Case, or a model and a tuple of its arguments as example_inputs")
    subject = Subject.of(case_or_model, [tuple(example_inputs)])
    return _check_model(Bench(subject, loaded, settings))


def assert_conforms(
    case_or_model: Any,
    converter: str | Convert = DEFAULT_CONVERTER,
    example_inputs: Sequence[Any] | None = None,
    *,
    target: str = "cpu",
    tolerance: str = "default",
    options: Mapping[str, str] | None = None,
) -> Verdict:
    """Like `check`, but raises AssertionError with the explanation if the converter is at fault.

    Some drawn cases are bound to be declined or to prove nothing, and their verdict is returned.
    For a model, those two verdicts raise as well.
    """
    __tracebackhide__ = True
    verdict = check(
        case_or_model,
        converter,
        example_inputs,
        target=target,
        tolerance=tolerance,
        options=options,
    )
    unproved = () if isinstance(case_or_model, Case) else ("inconclusive", "unsupported")
    if verdict.name in (*OF_THE_CONVERTER, "harness-error", *unproved):
        raise AssertionError(str(verdict))
    return verdict


def _check_model(bench: Bench) -> Verdict:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch has deprecated most of what runs here
        found = survey(bench.subject)
        result = Examination(found, lambda title, work: work(bench)).result()
    verdict = result.verdict
    if not verdict.is_finding:  # as for a case
        verdict = next((suspect.verdict for suspect in result.suspects), verdict)
    return replace(verdict, explanation="\n".join([verdict.explanation, *result.notes]))
