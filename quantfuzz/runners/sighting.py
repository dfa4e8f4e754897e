"""Where a failure shows: on which runners, and whether on this machine too."""

import platform
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from quantfuzz.core import environment
from quantfuzz.core.job import Runner


@dataclass(frozen=True)
class Sighting:
    shows: tuple[Runner, ...] = ()
    absent: tuple[Runner, ...] = ()
    runner: Runner | None = None  # The one on which it was reduced, which its script then uses.
    is_here: bool | None = True  # None if this machine cannot tell.
    # For a failure that only emulated runners show: whether it shows on each other CPU model.
    other_cpus: Mapping[str, bool] | None = None

    @property
    def machine(self) -> str | None:
        """The kind of CPU that it needs, if this machine has another."""
        machines = {runner.machine for runner in self.shows}
        is_foreign = len(machines) == 1 and platform.machine() not in machines
        return machines.pop() if is_foreign and not self.is_here else None

    @property
    def is_confirmed(self) -> bool:
        return self.other_cpus is None or any(self.other_cpus.values())

    def versions_of(self, package: str) -> tuple[str, ...]:
        own = environment.version(package) if package else None
        found = [x.versions.get(package, own) for x in self.shows] + [own] * bool(self.is_here)
        return tuple(dict.fromkeys(x.partition("+")[0] for x in found if x))

    @property
    def notes(self) -> list[str]:
        if not self.shows:
            return []
        note = f"It shows on {_listed(self.shows)}{', and on this machine' * bool(self.is_here)}."
        if others := [
            *filter(None, [_listed(self.absent)]),
            *["this machine"] * (self.is_here is False),
        ]:
            note += f" It does not show on {', or on '.join(others)}."
        if self.other_cpus is None:
            return [note]
        if models := [name for name, shows in self.other_cpus.items() if shows]:
            return [
                note,
                f"It shows on the emulated {models[0]} too, which is another of qemu's CPU models.",
            ]
        tried = " or ".join(self.other_cpus) or "any other CPU model that could be tried"
        return [
            note,
            f"It shows on one emulated CPU, and not on {tried}. Either qemu or the kernels for that"
            " CPU are at fault; confirm it on hardware before you report it.",
        ]


def _listed(runners: Sequence[Runner]) -> str:
    return " and ".join(f"the runner `{runner.command}` ({runner})" for runner in runners)


def summary_of(runner: Runner, verdicts: Counter[str]) -> dict[str, Any]:
    """Describe a runner for summary.json."""
    return {
        "command": runner.command,
        "machine": runner.machine,
        "emulated": runner.emulated,
        "versions": dict(runner.versions),
        "cases": verdicts.total(),
        "verdicts": dict(verdicts.most_common()),
    }
