"""quantfuzz replay"""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from quantfuzz import explain, terminal
from quantfuzz.campaign import tasks
from quantfuzz.campaign.pool import Pool
from quantfuzz.commands import Status
from quantfuzz.commands.options import settings_from
from quantfuzz.converters import BUILT_IN
from quantfuzz.corpus import CASE_FILE, ENTRY_FILE, FINDING_FILE, Entry
from quantfuzz.errors import SetupError
from quantfuzz.expectation import Result, compare
from quantfuzz.generators.case import Case
from quantfuzz.generators.evaluate import InvalidGraphError
from quantfuzz.loading import name_of
from quantfuzz.settings import DEFAULT_CONVERTER


@dataclass(frozen=True)
class _Item:
    path: Path
    case: Case
    entry: Entry | None = None
    accepted: bool = False  # a finding that is not in a corpus yet should pass


def main(args: Namespace) -> Status:
    items = [item for path in args.paths for item in _items(path)]
    converters = [args.converter or _recorded_converter(item) for item in items]
    results: Counter[str] = Counter()
    with Pool(1) as pool:
        for item, converter in zip(items, converters, strict=True):
            result = _replay(item, converter, args, pool)
            results[result.kind] += 1
            terminal.say(
                f"{item.path}: {result.text}", "red" if result.kind == "unexpected" else ""
            )
            if result.details:
                terminal.say(explain.indented(result.details))
    if len(items) > 1:
        terminal.say(", ".join(f"{count} {kind}" for kind, count in results.items()), "bold")
    if results["harness error"]:
        return Status.HARNESS_ERROR
    if results["unexpected"]:
        return Status.FINDING
    if not results["as expected"]:
        raise SetupError("no case was conclusive; see the reasons above")
    return Status.OK


def _items(path: Path) -> Iterator[_Item]:
    if not path.exists():
        raise SetupError(f"{path} does not exist; give a case file, a finding's folder or a corpus")
    if not path.is_dir():
        yield _Item(path, Case.load(path))
        return
    described = [file.parent for name in (ENTRY_FILE, FINDING_FILE) for file in path.rglob(name)]
    folders = sorted({*described, *(file.parent for file in path.rglob(CASE_FILE))})
    if not folders:
        raise SetupError(f"{path} holds no {CASE_FILE}; give a finding's folder or a corpus")
    for folder in folders:
        files = [file for name in (ENTRY_FILE, FINDING_FILE) if (file := folder / name).exists()]
        entry = Entry.load(files[0]) if files else None
        yield _Item(folder, Case.load(folder / CASE_FILE), entry, (folder / ENTRY_FILE).exists())


def _recorded_converter(item: _Item) -> str:
    """A file may choose only a built-in converter, since any other is code to run."""
    name = (item.entry and item.entry.converter) or DEFAULT_CONVERTER
    if name not in BUILT_IN:
        raise SetupError(f"{item.path} is about the converter {name}; give it with --converter")
    return name


def _replay(item: _Item, converter: str, args: Namespace, pool: Pool) -> Result:
    if not args.converter and (reason := BUILT_IN[converter].why_unavailable()):
        return Result("skipped", f"skipped, as {converter} is unavailable: {reason}")
    settings = settings_from(args, converter, item.entry.tolerance if item.entry else "default")
    if reason := pool.submit(tasks.obstacle, settings, item.case).result():
        return Result("skipped", f"skipped: {reason}")
    try:
        verdict, features = pool.submit(tasks.replay, settings, item.case).result()
    except InvalidGraphError as error:
        raise SetupError(f"{item.path}: graph.nodes: {str(error).splitlines()[0]}") from None
    return compare(verdict, features, item.entry if item.accepted else None, name_of(converter))
