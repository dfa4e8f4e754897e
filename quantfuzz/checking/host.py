"""The harness's side of a Job: its stages, and the model in the forms that a converter asks for."""

import copy
from collections.abc import Callable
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
from quantfuzz.oracle._compat import wraps_tensors
from quantfuzz.oracle.calling import call, copied, flat_tensors, joined, plain_execution, split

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
    rewrites: list[Callable[[], list[str]]] = field(default_factory=list)
    chosen: dict[str, str] = field(default_factory=dict)
    referees: dict[str, Callable[..., Any]] = field(default_factory=dict)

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
                kwargs = job.example_kwargs or None
                self.exported = torch.export.export(model, inputs, kwargs, dynamic_shapes=shapes)
        if any(map(wraps_tensors, map(type, self.exported.state_dict.values()))):
            with self.stages.enter("roundtrip", "export"):  # this unwraps torchao's weights
                self.exported = self.exported.run_decompositions({})
        return self.exported

    def path(self, job: Job, format: str) -> Path:
        if format not in FILES:
            raise ValueError(f"unknown format {format!r}; choose from {', '.join(FILES)}")
        if (path := job.workdir / FILES[format]).exists():
            return path
        model, args = _model(job), copy.deepcopy(job.example_inputs)
        if format == "torchscript" or (format == "onnx" and self.is_native):
            model, args = _for_a_tracer(model, joined(args, copy.deepcopy(job.example_kwargs)))
        if format == "torchscript":
            if isinstance(model, torch.nn.Module) and any(
                wraps_tensors(type(x)) for x in model.parameters()
            ):
                raise NoSuchForm("TorchScript cannot save the weights of torchao")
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


def _for_a_tracer(model: Any, example: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """TorchScript's tracer takes no keywords, and gives back only Python's own containers."""
    has_keywords = bool(split(example)[1])
    if not has_keywords and _returns_plain_containers(model, example):
        return model, example
    return _Flat(model, example), tuple(flat_tensors(example))


def _returns_plain_containers(model: Any, example: tuple[Any, ...]) -> bool:
    if isinstance(model, torch.jit.ScriptModule):
        return True
    with plain_execution():
        return type(call(model, copied(example))) in (torch.Tensor, tuple, list, dict)


class _Flat(torch.nn.Module):
    def __init__(self, model: Any, example: tuple[Any, ...]) -> None:
        super().__init__()
        self.model, self.example, self.training = model, example, False

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        given = iter(tensors)
        args = _compat.tree_map(lambda x: next(given) if torch.is_tensor(x) else x, self.example)
        return tuple(flat_tensors(call(self.model, args)))


def _model(job: Job) -> Any:
    """Without counting as the converter's own reading of it."""
    return vars(job)["model"]
