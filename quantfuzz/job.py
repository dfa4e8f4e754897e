"""What a converter is given."""

import copy
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from quantfuzz import _compat
from quantfuzz.protocol import NoSuchForm
from quantfuzz.stages import Stages

ONNX_EXPORT = "onnx-export"  # a stage


@dataclass(frozen=True)
class InputSpec:
    """One of the arrays that `run` will get."""

    shape: tuple[int, ...]
    dtype: str  # numpy's name
    scale: float | None = None  # of a natively quantized tensor, which arrives as its codes
    zero_point: int | None = None
    batch_range: tuple[int, int, int] | None = None  # min, opt and max of a dynamic axis 0


@dataclass
class Job:
    """A model to convert. Only quantfuzz makes one."""

    model: Any  # callable, after its round-trips
    example_inputs: tuple[Any, ...]
    input_specs: tuple[InputSpec, ...]  # flat, in pytree order
    target: str
    options: Mapping[str, str]
    workdir: Path  # removed after the check
    _stages: Stages = field(repr=False)
    _native: bool = field(repr=False)  # it has natively quantized tensors
    _program: Any = field(default=None, repr=False)

    def stage(self, name: str) -> AbstractContextManager[None]:
        """Name the work inside this `with`. A crash is reported under that name."""
        return self._stages.enter("converter", str(name))

    def exported_program(self) -> Any:
        """The model as a torch.export.ExportedProgram. Raises Unsupported if it cannot be one."""
        import torch

        if self._program is None:
            if self._native or isinstance(self.model, torch.jit.ScriptModule):
                raise NoSuchForm("torch.export takes neither quantized tensors nor TorchScript")
            batch = {0: torch.export.Dim.AUTO}
            dynamic = any(spec.batch_range for spec in self.input_specs)
            shapes = _compat.tree_map(lambda _: batch, self.example_inputs) if dynamic else None
            with self._stages.enter("roundtrip", "export"):
                self._program = torch.export.export(
                    self.model, self.example_inputs, dynamic_shapes=shapes
                )
        return self._program

    def path(self, format: str) -> Path:
        """The model saved as "torchscript", "pt2" or "onnx". Raises Unsupported if it cannot be."""
        writers: dict[str, tuple[str, Callable[[Path], None]]] = {
            "torchscript": ("model.pt", self._save_torchscript),
            "pt2": ("model.pt2", self._save_program),
            "onnx": ("model.onnx", self._save_onnx),
        }
        if format not in writers:
            raise ValueError(f"unknown format {format!r}; choose from {', '.join(writers)}")
        name, write = writers[format]
        if not (path := self.workdir / name).exists():
            write(path)
        return path

    def _save_torchscript(self, path: Path) -> None:
        import torch

        with self._stages.enter("roundtrip", "jit_trace"):
            model, args = self.model, copy.deepcopy(self.example_inputs)
            if not isinstance(model, torch.jit.ScriptModule):
                model = _compat.jit("trace")(model, args, strict=False, check_trace=False)
            _compat.jit("save")(model, str(path))

    def _save_program(self, path: Path) -> None:
        import torch

        program = self.exported_program()
        with self._stages.enter("roundtrip", "export"):
            torch.export.save(program, path)

    def _save_onnx(self, path: Path) -> None:
        from quantfuzz.converters import onnx_export

        with self.stage(ONNX_EXPORT):
            onnx_export.save(self, path)
