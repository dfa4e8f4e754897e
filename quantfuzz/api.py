"""Checking from Python. It runs in the caller's process."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from quantfuzz import _compat
from quantfuzz.checking import Check
from quantfuzz.generators.case import Case
from quantfuzz.generators.domain import why_not_buildable
from quantfuzz.loading import Convert, resolve
from quantfuzz.oracle.tolerance import Tolerance
from quantfuzz.settings import DEFAULT_CONVERTER, Settings
from quantfuzz.verdict import OF_THE_CONVERTER, Verdict

_VARIATIONS = 7  # one input alone cannot show that an output depends on it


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

    Args:
        case_or_model: A `Case`, or a callable PyTorch model.
        converter: A converter function, or a reference as for `--converter`.
        example_inputs: The model's arguments. Copies with shuffled elements are checked too.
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
    if not callable(case_or_model) or not isinstance(example_inputs, tuple | list):
        raise ValueError("give a Case, or a model and a tuple of its arguments as example_inputs")
    return Check(loaded, settings).of_model(case_or_model, _variations(tuple(example_inputs)))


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


def _variations(example: tuple[Any, ...]) -> list[tuple[Any, ...]]:
    generator = torch.Generator().manual_seed(0)

    def shuffled(leaf: Any) -> Any:
        if not isinstance(leaf, torch.Tensor):
            return leaf
        order = torch.randperm(leaf.numel(), generator=generator)
        return leaf.detach().flatten().index_select(0, order).reshape(leaf.shape)

    return [example, *(_compat.tree_map(shuffled, example) for _ in range(_VARIATIONS))]
