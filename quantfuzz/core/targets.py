"""Names the targets, without asking a compiler. That would start CUDA before a fork."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from quantfuzz.core.errors import SetupError

CPU = "cpu"
HOST = "host"
EMULATED = "cuda-emulated"
NAMES = (CPU, HOST, "cuda", EMULATED)


class Targets:
    """What a converter builds for. This base class is for one that has only the CPU."""

    usual = CPU  # The default of `quantfuzz bundle`.
    build_stages: tuple[str, ...] = ("convert", "import", "compile")  # These need no device.

    def require(self, target: str, is_here: bool) -> None:
        """Raise SetupError if nothing can be built for this target."""
        if target != CPU:
            raise SetupError("this converter runs only with --target cpu")

    def absence(self, target: str) -> str | None:
        """Say why a model for this target can be built here, and not run."""
        return None

    def options(self, target: str) -> Mapping[str, tuple[str, ...]]:
        """Give the options that are drawn only for this target."""
        return {}

    def needs(self, target: str) -> dict[str, str]:
        """Give what another machine must have. The run half's `facts` is called with this."""
        return {}

    def prepared(self, target: str, job: Any, timeout: float) -> AbstractContextManager[None]:
        """Make the device ready while the converter's code runs."""
        return nullcontext()

    def has_run_enough(self, target: str) -> bool:
        """Say whether a slow device should get no more of a case's inputs."""
        return False

    def set_up(self, target: str, options: Mapping[str, str], runs: bool) -> list[str]:
        """Give the lines by which a reproducer does what `prepared` does."""
        return []

    def carry(self, target: str, bundle: Path) -> str | None:
        """Copy into a bundle what its host may lack, and say what the host still needs."""
        return None


def kind_of(name: str) -> str:
    """Such as "cpu", "cuda" or "llvm". A tag stands for itself, unless it is NVIDIA's."""
    given = attributes_of(name)
    word = str(given.get("kind", given.get("tag", name)))
    return "cuda" if word.startswith("nvidia/") or word == EMULATED else word


def is_cpu(name: str) -> bool:
    return kind_of(name) in (CPU, HOST, "llvm")


def attributes_of(name: str) -> dict[str, Any]:
    try:
        given = json.loads(name)
    except ValueError:
        return {"tag" if "/" in name else "kind": name}
    return given if isinstance(given, dict) else {}
