"""What the user asked to have checked. Plain data, since it travels to the worker."""

from dataclasses import dataclass
from pathlib import Path

from quantfuzz.errors import SetupError

FORMS = "a TorchScript file, a .pt2 file, or a factory as file.py:function or module:function"


@dataclass(frozen=True)
class Request:
    model: str
    input: Path | None = None
    onnx: Path | None = None
    engine: str | None = None
    keep_weights: bool = True  # in a reproducer that needs them

    @property
    def is_factory(self) -> bool:
        place, _, attribute = self.model.rpartition(":")
        return bool(place) and attribute.isidentifier() and not Path(self.model).exists()

    def check_files(self) -> None:
        """The checks that need no import."""
        place = self.model.rpartition(":")[0] if self.is_factory else self.model
        if not self.is_factory and place.endswith(".py"):
            raise SetupError(f"{place} is a Python file; name its factory, as {place}:function")
        if not self.is_factory and place.endswith(".onnx"):
            remedy = "give the PyTorch model as MODEL, and this file with --onnx"
            raise SetupError(f"{place} alone does not say what is right; {remedy}")
        if (place.endswith(".py") or not self.is_factory) and not Path(place).is_file():
            raise SetupError(f"the model {place} is no file; check the path, and give {FORMS}")
        for flag, path in (("--input", self.input), ("--onnx", self.onnx)):
            if path and not path.is_file():
                raise SetupError(f"{flag} {path} is no file; check the path")
