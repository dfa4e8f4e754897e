"""The typed, frozen settings that flags and pyproject.toml become. docs/cli.md has each."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from quantfuzz.core.targets import CPU
from quantfuzz.generators import DEFAULT_MAX_NODES

DEFAULT_CORPUS = Path("corpus")
_MOST_DEFAULT_JOBS = 8  # each worker takes about 1 GiB
_CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()

Names = tuple[str, ...] | None  # None is all that the converter and this torch have


@dataclass(frozen=True)
class Settings:
    # How a case is checked.
    converter: str
    options: Mapping[str, str] = field(default_factory=dict)
    target: str = CPU
    tolerance: str = "default"
    timeout: float = 30.0  # seconds; a fused build of the largest case takes about five
    memory: int = 4096  # MiB; torch and a compiler themselves take about 600
    compile_only: bool = False
    reduce: float = 180.0  # seconds; some fifty checks, on a converter that takes three for each
    runners: tuple[str, ...] = ()  # commands; without one, the converted model runs here
    # Which cases are drawn.
    seed: int | None = None
    shard: tuple[int, int] = (1, 1)
    ops: Names = None
    flows: Names = None
    schemes: Names = None
    roundtrips: Names = None
    engine: str | None = None
    max_nodes: int = DEFAULT_MAX_NODES
    like: str = ""  # A model, whose excerpts the cases are drawn from.
    coverage: Path | None = None
    # How many, and where.
    time: float | None = None
    cases: int | None = None
    jobs: int = min(_CORES or 1, _MOST_DEFAULT_JOBS)
    scheduler: str | None = None
    resume: bool = False
    # Where findings go, and which are new.
    out: Path = Path("quantfuzz-out")
    corpus: tuple[Path, ...] = ()
    retry: tuple[Path, ...] = ()
    no_bundled_corpus: bool = False
    fail_on_pytorch: bool = False
    # Of single commands.
    paths: tuple[Path, ...] = ()
    model: str = ""
    inputs: tuple[Path, ...] = ()
    converted: Path | None = None
    outputs: tuple[Path, ...] = ()
    for_device: Path | None = None
    float_model: str = ""
    min_sqnr: float = 6.0  # In dB. The noise is then half as large as the signal.
    weights: bool = False
    same_as: str | None = None
    html: Path | None = None
    junit: Path | None = None
    markdown: Path | None = None
    json: bool = False
    # The fields that a flag set, and those that this file did.
    typed: frozenset[str] = frozenset()
    configured: frozenset[str] = frozenset()
    config_file: Path | None = None

    @property
    def corpora(self) -> tuple[Path, ...]:
        """A project's own is not there until its first `accept`."""
        return tuple(path for path in self.corpus if "corpus" in self.typed or path.exists())

    def is_chosen(self, name: str) -> bool:
        return name in self.typed | self.configured
