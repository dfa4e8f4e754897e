"""Corpus entries: folders that hold a case, and what is known about its bug."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packaging.specifiers import SpecifierSet
from pydantic import StrictBool, StrictStr, field_validator

from quantfuzz.core import environment, migrations
from quantfuzz.core.verdict import Verdict
from quantfuzz.findings.folder import (
    CASE_FILE,
    ENTRY_FILE,
    REPORT_FILE,
    REPRO_FILE,
    VERDICT_FILE,
    folders_with,
)
from quantfuzz.findings.matcher import Matcher
from quantfuzz.findings.traits import Features
from quantfuzz.generators import jsonfile
from quantfuzz.generators.case import Case
from quantfuzz.generators.graph import Frozen
from quantfuzz.oracle.tolerance import Tolerance

EXPORTER = "onnx-exporter"  # a component
BUNDLED = Path(__file__).parents[1] / "bundled"

FORMAT = 3


class Entry(Frozen):
    """docs/corpus.md describes each field."""

    title: StrictStr
    component: StrictStr
    status: Literal["open", "fixed"] = "open"
    origin: Literal["campaign", "report"] = "campaign"
    kind: Literal["defect", "limit", "duplicate"] | None = None
    duplicate_of: StrictStr | None = None
    supported: StrictBool | None = None
    link: StrictStr | None = None
    converter: StrictStr | None = None
    converter_version: StrictStr | None = None
    tolerance: StrictStr = "default"
    target: StrictStr = "cpu"
    versions: Mapping[StrictStr, StrictStr] = {}
    vnni: StrictBool | None = None
    avx512: StrictBool | None = None
    varies: StrictBool = False  # its wrong values differ from run to run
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
        Tolerance.parse(text)
        return text

    @staticmethod
    def load(path: Path) -> "Entry":
        return jsonfile.read(path, Entry, FORMAT, migrations.entry)

    def save(self, path: Path) -> None:
        data = self.model_dump(mode="json", exclude_defaults=True)
        shown = {"title": self.title, "status": self.status, "origin": self.origin}
        jsonfile.write(path, {**shown, "link": self.link, **data}, FORMAT)

    @property
    def is_pytorchs(self) -> bool:
        return self.component.startswith("pytorch") or self.component == EXPORTER

    def with_matchers(self, more: Sequence[Matcher]) -> "Entry":
        return self.replace(matchers=tuple(dict.fromkeys([*self.matchers, *more])))

    def applies_to(self, converter: str) -> bool:
        if not self.matchers:  # it was not reduced, and stands for its own case alone
            return self.converter in (None, converter)
        return self.component == EXPORTER or any(x.applies_to(converter) for x in self.matchers)

    def matchers_for(self, converter: str, engine: str, of_onnx_file: bool) -> list[Matcher]:
        """List the matchers that apply. An exporter's apply to whoever reads its ONNX file."""
        is_exporters = self.component == EXPORTER
        return [
            matcher
            for matcher in self.matchers
            if converter in matcher.converters
            or (of_onnx_file if is_exporters else not matcher.converters)
        ] * (not self._why_other_cpu(engine))

    def matching(self, features: Features, verdict: Verdict, converter: str) -> list[Matcher]:
        any_crash = self.component == EXPORTER and verdict.wrong_file
        matchers = self.matchers_for(converter, features.engine, verdict.blames_exporter)
        return [matcher for matcher in matchers if matcher.matches(features, verdict, any_crash)]

    def why_not_here(self, engine: str | None = None) -> str | None:
        """How this machine differs from those on which the bug is known to show."""
        for package, wanted in self.versions.items():
            version = environment.version(package)
            if version is None or not SpecifierSet(wanted).contains(version, prereleases=True):
                return f"it is for {package}{wanted}"
        return self._why_other_cpu(engine) if engine else None

    def _why_other_cpu(self, engine: str) -> str | None:
        library = engine if self.component.startswith("pytorch") else self.component
        for name, wanted, has in (
            ("VNNI", self.vnni, environment.has_vnni),
            ("AVX-512", self.avx512, environment.has_avx512),
        ):
            if wanted is not None and wanted != has(library):
                return f"it is for {library} {'with' if wanted else 'without'} {name}"
        return None


@dataclass(frozen=True)
class Stored:
    folder: Path
    entry: Entry

    def case(self) -> Case:
        return Case.load(self.folder / CASE_FILE)


def read(corpus: Path) -> Iterator[Stored]:
    for folder in folders_with([ENTRY_FILE], corpus):
        yield Stored(folder, Entry.load(folder / ENTRY_FILE))


def copy_files(source: Path, entry: Entry, folder: Path, entry_file: str) -> None:
    """The entry file comes last, so that a copy that was cut short is no entry."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in (CASE_FILE, VERDICT_FILE, REPRO_FILE, REPORT_FILE):
        if (source / name).is_file():
            jsonfile.write_bytes(folder / name, (source / name).read_bytes())
    entry.save(folder / entry_file)
