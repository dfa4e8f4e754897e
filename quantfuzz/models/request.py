"""Tells a model's file from its factory, and checks the files that a check is given."""

import zipfile
from contextlib import suppress
from pathlib import Path

from quantfuzz.core.errors import SetupError
from quantfuzz.core.settings import Settings

FORMS = "a TorchScript, .pt2 or .onnx file, or a factory as file.py:function or module:function"
# Every conversion runs on all the samples, which are held in memory several times over.
MOST_INPUT_BYTES, MOST_SAMPLES = 512 << 20, 4096


def is_factory(model: str) -> bool:
    place, _, attribute = model.rpartition(":")
    return bool(place) and attribute.isidentifier() and not Path(model).exists()


def is_onnx(model: str) -> bool:
    return model.lower().endswith(".onnx")


def check_files(settings: Settings) -> None:
    """The checks that need no import."""
    is_file = not is_factory(settings.model)
    place = settings.model if is_file else settings.model.rpartition(":")[0]
    if is_file and place.endswith(".py"):
        raise SetupError(f"{place} is a Python file; name its factory, as {place}:function")
    if is_onnx(settings.model) and settings.onnx:
        raise SetupError(f"{place} is itself an ONNX file; drop --onnx, or give the PyTorch model")
    if (is_file or place.endswith(".py")) and not Path(place).is_file():
        raise SetupError(f"the model {place} is no file; check the path, and give {FORMS}")
    for flag, path in (("--input", settings.input), ("--onnx", settings.onnx)):
        if path and not path.is_file():
            raise SetupError(f"{flag} {path} is no file; check the path")
    if settings.input and (size := _unpacked_size(settings.input)) > MOST_INPUT_BYTES:
        limit = f"over the limit of {MOST_INPUT_BYTES >> 20} MiB; give a few typical samples"
        raise SetupError(f"--input {settings.input} holds {size >> 20} MiB, which is {limit}")


def _unpacked_size(path: Path) -> int:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())
    return path.stat().st_size
