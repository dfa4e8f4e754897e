"""The model under check, with its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any

import torch

from quantfuzz import _compat
from quantfuzz.models import fx_sites
from quantfuzz.models.eager_sites import EagerSites, with_forward
from quantfuzz.models.samples import Arguments
from quantfuzz.models.script_sites import ScriptSites
from quantfuzz.models.sites import Sites
from quantfuzz.models.variations import with_variations
from quantfuzz.oracle.calling import call, copied, flat_tensors, plain_execution

# One input alone cannot show that an output depends on it. More cost little on a small model.
_FEWEST, _MOST = 2, 8
_ELEMENTS, _WEIGHTS = 1 << 16, 1 << 25  # that the inputs of one group hold, and meet


@dataclass(frozen=True)
class Subject:
    model: Any
    samples: Sequence[Arguments]  # all of one shape; the first is the converter's example
    group: int  # how many are judged together
    program: Any = None  # the ExportedProgram, if it came as one
    remark: str | None = None
    example: Arguments | None = None  # for converting the program, if the samples have another size

    @staticmethod
    def of(model: Any, given: Sequence[Arguments]) -> "Subject":
        program = model if isinstance(model, torch.export.ExportedProgram) else None
        module, remark = _without_objects(model.module() if program else model, given[0])
        group = _group_size(module, given[0])
        return Subject(module, with_variations(module, given, group), group, program, remark)

    @cached_property
    def sites(self) -> Sites:
        """Found once, since a converter may rewrite the model's graph in place."""
        model = self.model
        if hasattr(model, "onnx_inputs"):
            return model  # type: ignore[no-any-return]
        if isinstance(model, torch.jit.ScriptModule):
            return ScriptSites(model)
        if fx_sites.shows_every_op(model):
            return fx_sites.FxSites(model, self.samples[0])
        module = model if isinstance(model, torch.nn.Module) else _Function(model)
        return EagerSites(module, self.samples[0])


def _group_size(model: Any, example: Arguments) -> int:
    elements = sum(tensor.numel() for tensor in flat_tensors(example))
    packed = _compat.tree_leaves(dict(model.state_dict())) if hasattr(model, "state_dict") else []
    weights = sum(x.numel() for x in packed if isinstance(x, torch.Tensor))
    return min(max(min(_ELEMENTS // max(elements, 1), _WEIGHTS // max(weights, 1)), _FEWEST), _MOST)


def _without_objects(model: Any, example: Arguments) -> tuple[Any, str | None]:
    """No converter can return a cache or the like, so such a model gives only its tensors."""
    if not isinstance(model, torch.nn.Module) or isinstance(model, torch.jit.ScriptModule):
        return model, None
    with plain_execution():
        leaves = _compat.tree_leaves(call(model, copied(example)))
    kinds = {
        type(x).__name__ for x in leaves if not isinstance(x, torch.Tensor | None | float | int)
    }
    if not kinds:
        return model, None
    own = type(model).forward
    forward = wraps(own)(lambda *args, **kwargs: tuple(flat_tensors(own(*args, **kwargs))))
    remark = f"The model also returns a {min(kinds)}, which is left out of the check."
    return with_forward(model, forward), remark


class _Function(torch.nn.Module):
    def __init__(self, function: Any) -> None:
        super().__init__()
        self.function = function

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)
