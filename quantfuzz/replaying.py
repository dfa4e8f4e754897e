"""Checks a stored case again, for `quantfuzz replay` and for the pytest plugin."""

from argparse import Namespace
from ctypes.util import find_library
from dataclasses import dataclass, replace
from pathlib import Path

from quantfuzz.campaign import tasks, worker
from quantfuzz.campaign.pool import Pool
from quantfuzz.commands.options import settings_from
from quantfuzz.converters import BUILT_IN, target_names
from quantfuzz.corpus import CASE_FILE, ENTRY_FILE, FINDING_FILE, Entry
from quantfuzz.errors import SetupError
from quantfuzz.expectation import Result, compare
from quantfuzz.generators.case import Case
from quantfuzz.generators.evaluate import InvalidGraphError
from quantfuzz.loading import name_of
from quantfuzz.settings import DEFAULT_CONVERTER, Settings


@dataclass(frozen=True)
class Item:
    path: Path
    case: Case
    entry: Entry | None = None
    accepted: bool = False  # a finding that is not in a corpus yet should pass

    @staticmethod
    def of_folder(folder: Path) -> "Item":
        files = [file for name in (ENTRY_FILE, FINDING_FILE) if (file := folder / name).exists()]
        entry = Entry.load(files[0]) if files else None
        return Item(folder, Case.load(folder / CASE_FILE), entry, (folder / ENTRY_FILE).exists())

    def converter(self, args: Namespace) -> str:
        """A file may choose only a built-in converter, since any other is code to run."""
        recorded = self.entry.converter if self.entry else None
        if recorded in BUILT_IN and not _flag(args, "converter"):
            return recorded
        # A corpus tests the project's converter, but a finding is replayed to see its own bug.
        ours = args.converter and (self.accepted or name_of(args.converter) == recorded)
        if recorded and not (ours or _flag(args, "converter")):
            remedy = "give it with --converter"
            raise SetupError(f"{self.path} is about the converter {recorded}; {remedy}")
        return args.converter or DEFAULT_CONVERTER

    def settings(self, args: Namespace) -> Settings:
        """Flags come first, then what the entry was found with, and then pyproject.toml."""
        converter, entry = self.converter(args), self.entry
        settings = settings_from(args, converter)
        if args.converter not in (None, converter):
            settings = replace(settings, options={})  # they are the other converter's
        if entry:
            settings = replace(settings, tolerance=_flag(args, "tolerance") or entry.tolerance)
        # A configured target is for the project's converter, which the entry may not be about.
        if entry and (entry.converter == name_of(converter) or not args.target):
            settings = replace(settings, target=_flag(args, "target") or entry.target)
        return settings


def replay(item: Item, args: Namespace, pool: Pool) -> Result:
    converter = item.converter(args)
    if converter != args.converter and (reason := BUILT_IN[converter].why_unavailable()):
        return Result("skipped", f"skipped, as {converter} is unavailable: {reason}")
    settings = item.settings(args)
    reason = pool.submit(tasks.obstacle, settings, item.case).result()
    if not reason and settings.target not in ("cpu", args.target):
        reason = pool.submit(_why_no_target, settings).result()
    if reason:
        return Result("skipped", f"skipped: {reason}")
    try:
        verdict, features = pool.submit(tasks.replay, settings, item.case).result()
    except InvalidGraphError as error:
        raise SetupError(f"{item.path}: graph.nodes: {str(error).splitlines()[0]}") from None
    entry, file = item.entry if item.accepted else None, str(item.path / ENTRY_FILE)
    return compare(verdict, features, entry, name_of(converter), settings.compile_only, file)


def _flag(args: Namespace, name: str) -> str | None:
    return None if name in args.configured else getattr(args, name)


def _why_no_target(settings: Settings) -> str | None:
    """In a worker. Whatever is wrong on the CPU too is an error, and no reason to skip."""
    worker.profile(replace(settings, target="cpu"))
    try:
        worker.profile(settings)
    except SetupError as error:
        return str(error)
    # A built-in converter would only compile. Any other would crash, through no fault of its own.
    runs_cuda = target_names.kind(settings.target) == "cuda" and not settings.compile_only
    if runs_cuda and settings.converter not in BUILT_IN and not find_library("cuda"):
        return f"it is for the target {settings.target}, and there is no NVIDIA driver"
    return None
