"""The user's settings: pytest's options, over [tool.quantfuzz.pytest], over [tool.quantfuzz]."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import pytest

from quantfuzz import config as settings
from quantfuzz.errors import SetupError
from quantfuzz.flags import parser_of
from quantfuzz.pytest_plugin import OPTIONS

# pytest shares out the work, and its shards would overwrite each other's coverage.
_NOT_FOR_PYTEST = ("jobs", "shard", "resume", "scheduler", "coverage")


@dataclass(frozen=True)
class Project:
    """Its paths start from the folder in which pytest was started."""

    words: list[str]  # as flags of `quantfuzz run`
    args: Namespace  # these also have the corpora that do not exist yet
    import_path: list[str]  # where pytest, but not a new Python, finds the converter's modules

    @staticmethod
    def of(config: pytest.Config) -> "Project":
        given = [
            f"--{name}={value}"
            for name in OPTIONS
            for value in config.getoption(f"quantfuzz_{name}") or ()
        ]
        with chdir(config.invocation_params.dir):
            found = settings.load(config.rootpath)
            flags = found.flags(settings.PYTEST, given)
            flags = {key: words for key, words in flags.items() if key not in _NOT_FOR_PYTEST}
            words = [*settings.words_of(flags), *given]
            if not (found.path or config.getoption("quantfuzz_corpus")):
                corpus = os.path.relpath(config.rootpath / settings.DEFAULT_CORPUS)
                words.append(f"--corpus={corpus}")
            args = _parse(words)
            args.config, args.configured = found.path, flags
            if not args.converter:  # a pass of the bundled one would say nothing about theirs
                where = f"[tool.quantfuzz] in {found.path or settings.FILE}"
                raise SetupError(f"name the converter in {where}, or with --quantfuzz-converter")
            words = [word for word in words if not settings.is_corpus_to_come(word)]
            return Project(words, args, _import_path(config, args))

    @property
    def python_path(self) -> str:
        return os.pathsep.join(filter(None, [*self.import_path, os.environ.get("PYTHONPATH")]))


def _import_path(config: pytest.Config, args: Namespace) -> list[str]:
    place = args.converter.rpartition(":")[0]
    folders = [*config.getini("pythonpath")] if place else []
    if place and not place.endswith(".py") and args.config:
        folders.append(args.config.parent)
    return [path for path in map(os.path.relpath, folders) if path != "."]


def _parse(words: list[str]) -> Namespace:
    try:
        return parser_of("run").parse_args(words)
    except SetupError as error:
        cause = str(error).rpartition("; see")[0].replace("argument --", "--quantfuzz-")
        raise SetupError(cause) from None


@contextmanager
def working(config: pytest.Config) -> Iterator[None]:
    """Undoes a test's change of folder, and makes the user's errors into one line."""
    from quantfuzz.generators.domain import DomainError
    from quantfuzz.generators.jsonfile import FileError

    project, path, problem = None, sys.path[:], None
    try:
        project = Project.of(config)
        with chdir(config.invocation_params.dir):
            sys.path += [str(Path(folder).resolve()) for folder in project.import_path]
            yield
    except (SetupError, DomainError, FileError, OSError) as error:
        problem = settings.with_source(str(error), project.args) if project else str(error)
    finally:
        sys.path[:] = path
    if problem:  # out here, or pytest would show it as a chain of two exceptions
        fail(f"quantfuzz: {problem}")


def fail(text: str) -> NoReturn:
    from quantfuzz.terminal import printable

    pytest.fail(printable(text), pytrace=False)
