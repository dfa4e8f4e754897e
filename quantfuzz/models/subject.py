"""The model under check, with its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from quantfuzz.models import fx_sites, samples
from quantfuzz.models.eager_sites import EagerSites
from quantfuzz.models.samples import Arguments
from quantfuzz.models.script_sites import ScriptSites
from quantfuzz.models.sites import Sites


@dataclass(frozen=True)
class Subject:
    model: Any
    samples: Sequence[Arguments]  # all of one shape; the first is the converter's example
    compared: int  # on how many of them two conversions have to agree
    program: Any = None  # the ExportedProgram, if it came as one

    @staticmethod
    def of(model: Any, given: Sequence[Arguments]) -> "Subject":
        program = model if isinstance(model, torch.export.ExportedProgram) else None
        module = model.module() if program else model
        inputs = samples.with_variations(module, given)
        # Variations are for showing that elements are live, and a large model is slow to run.
        compared = len(given) if samples.is_large(given[0]) else len(inputs)
        return Subject(module, inputs, compared, program)

    @cached_property
    def sites(self) -> Sites:
        """Found once, since a converter may rewrite the model's graph in place."""
        model = self.model
        if isinstance(model, torch.jit.ScriptModule):
            return ScriptSites(model)
        if fx_sites.shows_every_op(model):
            return fx_sites.FxSites(model, self.samples[0])
        module = model if isinstance(model, torch.nn.Module) else _Function(model)
        return EagerSites(module, self.samples[0])


class _Function(torch.nn.Module):
    def __init__(self, function: Any) -> None:
        super().__init__()
        self.function = function

    def forward(self, *args: Any) -> Any:
        return self.function(*args)
