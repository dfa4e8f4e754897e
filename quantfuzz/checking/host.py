"""The harness's side of a Job: its stages, and the model in the forms that a converter asks for."""

import copy
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from quantfuzz import _compat
from quantfuzz.checking import onnx_export
from quantfuzz.core.backend import Backend
from quantfuzz.core.errors import NoSuchForm
from quantfuzz.core.job import Job
from quantfuzz.core.stages import Stages
from quantfuzz.core.verdict import ONNX_EXPORT

FILES = {"torchscript": "model.pt", "pt2": "model.pt2", "onnx": "model.onnx"}


class OnlyCompiled(Exception):
    """Ends a conversion whose result cannot run here, or is not to. The message says why."""


@dataclass
class JobHost:
    backend: Backend
    stages: Stages
    is_native: bool  # the model has natively quantized tensors
    absence: str | None  # why nothing can run on the target
    exported: Any = None  # the ExportedProgram, once there is one
    read: set[str] = field(default_factory=set)
    fallbacks: list[str | None] = field(default_factory=list)

    def stage(self, name: str) -> AbstractContextManager[None]:
        if self.absence and self.backend.runs_in(name):
            raise OnlyCompiled(self.absence)
        return self.stages.enter("converter", name)

    def program(self, job: Job) -> Any:
        if self.exported is None:
            model, inputs = _model(job), job.example_inputs
            if self.is_native or isinstance(model, torch.jit.ScriptModule):
                raise NoSuchForm("torch.export takes neither quantized tensors nor TorchScript")
            batch = {0: torch.export.Dim.AUTO}
            dynamic = any(spec.batch_range for spec in job.input_specs)
            shapes = _compat.tree_map(lambda _: batch, inputs) if dynamic else None
            with self.stages.enter("roundtrip", "export"):
                self.exported = torch.export.export(model, inputs, dynamic_shapes=shapes)
        return self.exported

    def path(self, job: Job, format: str) -> Path:
        if format not in FILES:
            raise ValueError(f"unknown format {format!r}; choose from {', '.join(FILES)}")
        if (path := job.workdir / FILES[format]).exists():
            return path
        model, args = _model(job), copy.deepcopy(job.example_inputs)
        if format == "torchscript":
            with self.stages.enter("roundtrip", "jit_trace"):
                if not isinstance(model, torch.jit.ScriptModule):
                    model = _compat.jit("trace")(model, args, strict=False, check_trace=False)
                _compat.jit("save")(model, str(path))
        elif format == "pt2":
            with self.stages.enter("roundtrip", "export"):
                torch.export.save(self.program(job), path)
        else:
            with self.stages.enter("converter", ONNX_EXPORT):
                source = model if self.is_native else self.program(job)
                onnx_export.save(source, args, job.input_specs, path)
        return path


def _model(job: Job) -> Any:
    """Without counting as the converter's own reading of it."""
    return vars(job)["model"]
