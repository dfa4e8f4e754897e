"""Corpus entries: folders that hold a case, and what is known about its bug."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packaging.specifiers import SpecifierSet
from pydantic import StrictBool, StrictStr, field_validator

from quantfuzz import environment
from quantfuzz.errors import SetupError
from quantfuzz.generators import jsonfile
from quantfuzz.generators.case import Case, Frozen
from quantfuzz.triage.matcher import Matcher

FORMAT = 1
CASE_FILE, REPRO_FILE, REPORT_FILE = "case.json", "repro.py", "report.md"
VERDICT_FILE = "verdict.json"
ENTRY_FILE = "entry.json"
FINDING_FILE = "finding.json"  # the same, before it is accepted

BUNDLED = Path(__file__).parent / "bundled"


class Entry(Frozen):
    """docs/corpus.md describes each field."""

    title: StrictStr
    component: StrictStr
    status: Literal["open", "fixed"] = "open"
    origin: Literal["campaign", "report"] = "campaign"
    link: StrictStr | None = None
    converter: StrictStr | None = None
    converter_version: StrictStr | None = None
    tolerance: StrictStr = "default"
    target: StrictStr = "cpu"
    versions: Mapping[StrictStr, StrictStr] = {}
    vnni: StrictBool | None = None
    notes: tuple[StrictStr, ...] = ()
    matchers: tuple[Matcher, ...] = ()

    @field_validator("versions")
    @classmethod
    def _are_ranges(cls, versions: Mapping[str, str]) -> Mapping[str, str]:
        for text in versions.values():
            SpecifierSet(text)  # raises a ValueError
        return versions

    @field_validator("tolerance")
    @classmethod
    def _is_known(cls, text: str) -> str:
        from quantfuzz.oracle.tolerance import Tolerance

        Tolerance.parse(text)
        return text

    @staticmethod
    def load(path: Path) -> "Entry":
        return jsonfile.read(path, Entry, FORMAT)

    def save(self, path: Path) -> None:
        data = self.model_dump(mode="json", exclude_defaults=True)
        shown = {"title": self.title, "status": self.status, "origin": self.origin}
        jsonfile.write(path, {**shown, "link": self.link, **data}, FORMAT)

    def with_matchers(self, more: Sequence[Matcher]) -> "Entry":
        return self.replace(matchers=tuple(dict.fromkeys([*self.matchers, *more])))

    def why_not_here(self) -> str | None:
        """How this machine differs from those on which the bug is known to show."""
        for package, wanted in self.versions.items():
            version = environment.version(package)
            if version is None or not SpecifierSet(wanted).contains(version, prereleases=True):
                return f"it is for {package}{wanted}"
        if self.vnni is not None and self.vnni != environment.has_vnni():
            return f"it is for CPUs {'with' if self.vnni else 'without'} AVX512-VNNI"
        return None


@dataclass(frozen=True)
class Stored:
    folder: Path
    entry: Entry

    def case(self) -> Case:
        return Case.load(self.folder / CASE_FILE)


def read(corpus: Path) -> Iterator[Stored]:
    if not corpus.is_dir():
        raise SetupError(f"the corpus {corpus} is not a folder; check the path")
    for path in sorted(corpus.rglob(ENTRY_FILE)):
        yield Stored(path.parent, Entry.load(path))


def open_bugs(corpus: Path, converter: str) -> list[Stored]:
    """The entries that can explain a failure of this converter, on this machine."""
    return [
        stored
        for stored in read(corpus)
        if stored.entry.status == "open"
        and not stored.entry.why_not_here()
        and any(matcher.applies_to(converter) for matcher in stored.entry.matchers)
    ]


def copy_files(source: Path, entry: Entry, folder: Path, entry_file: str) -> None:
    """The entry file comes last, so that a copy that was cut short is no entry."""
    folder.mkdir(parents=True, exist_ok=True)
    if folder.resolve() != source.resolve():
        for name in (entry_file, VERDICT_FILE):  # an earlier run's, about another case
            (folder / name).unlink(missing_ok=True)
    for name in (CASE_FILE, VERDICT_FILE, REPRO_FILE, REPORT_FILE):
        if (source / name).is_file():
            _copy_whole(source / name, folder / name)
    entry.save(folder / entry_file)


def _copy_whole(source: Path, path: Path) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        shutil.copyfile(source, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
