"""How cases are checked. Plain data, since it travels to workers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

DEFAULT_CONVERTER = "qrelax"
DEFAULT_TIMEOUT = 30.0  # seconds; a fused build of the largest case takes about five
DEFAULT_MEMORY = 4096  # MiB; torch and TVM themselves take about 600


@dataclass(frozen=True)
class Settings:
    converter: str = DEFAULT_CONVERTER
    options: Mapping[str, str] = field(default_factory=dict)
    target: str = "cpu"
    tolerance: str = "default"
    timeout: float = DEFAULT_TIMEOUT
    memory: int = DEFAULT_MEMORY
    compile_only: bool = False
