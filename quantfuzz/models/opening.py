"""Loads the model from a file or a factory, which runs the user's code."""

import importlib
import pickle
import random
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from quantfuzz import _compat
from quantfuzz.checking.loading import function_at
from quantfuzz.core.errors import SetupError
from quantfuzz.core.settings import Settings
from quantfuzz.generators.domain import why_no_engine
from quantfuzz.models import samples
from quantfuzz.models.request import FORMS, is_factory, is_onnx
from quantfuzz.models.samples import Arguments
from quantfuzz.models.subject import Subject
from quantfuzz.oracle.calling import joined

_STATE_DICT = (
    "is a state_dict, which has weights but no graph; write a function that loads it into the"
    " quantized model and returns (model, example_inputs), and give that as file.py:function"
)


def load(settings: Settings) -> Subject:
    _compat.register_decomposed_ops()
    if settings.engine:
        if reason := why_no_engine(settings.engine):
            raise SetupError(reason)
        torch.backends.quantized.engine = settings.engine  # weights are packed as they load
    for seed in (torch.manual_seed, np.random.seed, random.seed):
        seed(0)  # so that random weights and inputs give a check that repeats
    model, example = (
        _made(settings.model) if is_factory(settings.model) else _read(Path(settings.model))
    )
    if settings.engine not in (None, engine := torch.backends.quantized.engine):
        raise SetupError(f"{settings.model} chooses the engine {engine} itself; drop --engine")
    if isinstance(model, torch.export.ExportedProgram) and example is None and model.example_inputs:
        example = joined(*model.example_inputs)
    is_program = isinstance(model, torch.export.ExportedProgram)
    module = model.module() if is_program else model
    if settings.input:
        given = samples.read(settings.input, module, example)
    elif example is None:
        raise SetupError(f"{settings.model} holds no example inputs; give some with --input FILE")
    else:
        given = [example]
        if reason := samples.why_refused(module, example):
            remedy = "mend them, or choose the --engine that it was quantized for"
            raise SetupError(f"the model fails on its example inputs ({reason}); {remedy}")
    return Subject.of(model, given)


def _made(reference: str) -> tuple[Any, Arguments | None]:
    factory = function_at(reference, f"the model {reference}")
    with _refusing(f"{reference} failed", "mend it and run again"):
        made = factory()
    is_tuple = isinstance(made, tuple | list) and len(made) in (2, 3)
    model, *given = made if is_tuple else (made, None)
    if isinstance(model, Mapping):
        raise SetupError(f"what {reference} returns {_STATE_DICT}")
    if isinstance(model, torch.export.ExportedProgram) and given == [None]:
        return model, None
    kwargs = given.pop() if len(given) == 2 or isinstance(given[0], Mapping) else {}
    [args] = given or [()]
    args = (args,) if isinstance(args, torch.Tensor | np.ndarray) else args
    is_model = callable(model) or isinstance(model, torch.export.ExportedProgram)
    if not (is_model and isinstance(args, tuple | list) and isinstance(kwargs, Mapping)):
        wanted = "(model, args), (model, kwargs) or (model, args, kwargs), with a tuple or a dict"
        raise SetupError(f"{reference} returns a {type(made).__name__}; it must return {wanted}")
    return model, samples.example_of(model, args, kwargs)


def _read(path: Path) -> tuple[Any, Arguments | None]:
    """The kind of file is told by what it holds. No pickled module is opened."""
    damaged = "it may be damaged, or from another version of torch: save it again"
    if is_onnx(path.name):
        return _onnx(path)
    with _refusing(f"{path} cannot be loaded", damaged):
        names = []
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                names = [name.partition("/")[2] for name in archive.namelist()]
        if "constants.pkl" in names:
            model, shapes = _compat.load_torchscript(path)
            known = [shape for shape in shapes if shape is not None]
            # The file has no values for them.
            return model, tuple(map(torch.randn, known)) if known == shapes else None
        if "archive_format" in names or path.suffix == ".pt2":
            return _program(path), None
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        if "data.pkl" in names and isinstance(error, pickle.UnpicklingError):
            remedy = "save it as TorchScript or .pt2, or give a file.py:function that loads it"
            raise SetupError(f"{path} is a pickle from torch.save; {remedy}") from None
        raise SetupError(f"{path} is damaged, or is no model; give {FORMS}") from None
    if isinstance(saved, Mapping):
        raise SetupError(f"{path} {_STATE_DICT}")
    raise SetupError(f"{path} holds a {type(saved).__name__}, which is no model; give {FORMS}")


def _onnx(path: Path) -> tuple[Any, Arguments]:
    import onnx

    from quantfuzz.models.onnx_file.model import OnnxModel

    with _refusing(f"{path} is damaged, or no ONNX file", "write it again"):
        model = OnnxModel(path, onnx.load(path, format="protobuf"))
        if not model.proto.graph.node:
            raise ValueError("it has no nodes")
        return model, model.example()


def _program(path: Path) -> Any:
    """Without the packages that only define its containers."""
    with zipfile.ZipFile(path) as archive:
        text = b"".join(archive.read(x) for x in archive.namelist() if x.endswith(".json"))
    if b"torchao" in text or b'"use_pickle": true' in text:
        with suppress(ImportError):  # the load then names what is missing
            importlib.import_module("torchao.quantization")
    # The structures of the inputs and outputs are JSON within JSON.
    for name in set(re.findall(r'\\"type\\": \\"([\w.]+)\\"', text.decode(errors="replace"))):
        _compat.stand_in_for(name)
    with path.open("rb") as file:  # given a path, it insists on the suffix
        return torch.export.load(file)


@contextmanager
def _refusing(what: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise SetupError(f"{what} ({samples.cause(error)}); {remedy}") from None
