"""The notes that say where else a failure shows: on the CPU, and under the stock build."""

from quantfuzz.converters import target_names
from quantfuzz.generators.case import Case
from quantfuzz.settings import Settings
from quantfuzz.verdict import OF_THE_CONVERTER, Verdict

STOCK = "stock"


def build_of(case: Case, settings: Settings) -> str:
    return {**case.options, **settings.options}.get("build", STOCK)


def build_note(seen: str, stock_shows_it: bool | None) -> str:
    """None is for a failure that could not be shown again."""
    outcome = {
        True: ", and the stock build shows it too",
        False: ", and the stock build does not show it",
        None: ", and could not be confirmed under the stock one",
    }
    return f"It was seen under the {seen} build{outcome[stock_shows_it] * (seen != STOCK)}."


def cpu_agrees(target: str) -> str:
    return f"It was seen on {target_names.kind(target)}. The CPU agrees: it fails alike."


def cpu_differs(target: str, on_cpu: Verdict | None) -> str:
    seen = f"It was seen on {target_names.kind(target)}."
    if on_cpu is None:
        return f"{seen} It could not be checked on the CPU."
    stage = f" in stage {on_cpu.stage}" * (on_cpu.name in OF_THE_CONVERTER)
    return f"{seen} The CPU does not agree: its verdict is {on_cpu.name}{stage}."
