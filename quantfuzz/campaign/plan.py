"""What a run is to do."""

from dataclasses import dataclass
from pathlib import Path

from quantfuzz.generators.domain import Domain
from quantfuzz.loading import Profile
from quantfuzz.settings import Settings


@dataclass(frozen=True)
class Plan:
    settings: Settings
    profile: Profile
    domain: Domain
    seed: int
    cases: float  # or infinity
    seconds: float
    out: Path
    shard: tuple[int, int] = (1, 1)
    coverage_file: Path | None = None

    @property
    def stream(self) -> int:
        """The seed of this shard. No other shard of any seed has it."""
        return (self.seed << 20) + self.shard[0] - 1
