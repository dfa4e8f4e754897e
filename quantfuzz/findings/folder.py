"""The files of a run's folder and of a corpus: their names, the lock and the summary."""

import fcntl
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from quantfuzz.core import environment
from quantfuzz.core.backend import Backend
from quantfuzz.core.errors import SetupError
from quantfuzz.core.settings import Settings

SUMMARY_FILE, SUMMARY_FORMAT, FINDINGS_FOLDER = "summary.json", 1, "findings"
FORMS_FOLDER = "forms"  # in a finding's
CASE_FILE, VERDICT_FILE = "case.json", "verdict.json"
REPRO_FILE, REPORT_FILE = "repro.py", "report.md"
ENTRY_FILE, FINDING_FILE = "entry.json", "finding.json"  # the second, before it is accepted
_FILES = (FINDING_FILE, CASE_FILE, VERDICT_FILE, REPRO_FILE, REPORT_FILE)


def folders_with(names: Collection[str], top: Path) -> list[Path]:
    """Those at any depth that hold a file of one of these names. Links are followed, once."""
    if not top.is_dir():
        raise SetupError(f"the corpus {top} is not a folder; check the path")
    found, seen = [], set()
    for folder, inner, files in os.walk(top, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            inner.clear()
            continue
        seen.add(real)
        inner.sort()
        for link in (Path(folder, name) for name in files if not name.startswith(".")):
            if not link.exists():
                raise SetupError(f"{link} is a link that leads nowhere; mend it, or remove it")
        found += [Path(folder)] * any(name in files for name in names)
    return sorted(found)


def clear_finding(folder: Path) -> None:
    """Of the files that an earlier run wrote. What the user put there stays."""
    for name in _FILES:
        (folder / name).unlink(missing_ok=True)


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Hold the folder for one run."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        (probe := out / f".writable.{os.getpid()}").touch()
        probe.unlink()
        descriptor = os.open(out, os.O_RDONLY)
    except OSError as error:
        problem = f"cannot write to {out} ({error.strerror})"
        raise SetupError(f"{problem}; choose another --out") from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(f"another run is writing to {out}; choose another --out") from None
        for file in (*out.glob(".*.partial"), *out.glob(f"{FINDINGS_FOLDER}/*/.*.partial")):
            if re.fullmatch(r"\.\w+\.(json|py|md)\.[0-9]+\.partial", file.name):
                file.unlink()  # of a run that was killed while it wrote
        yield
    finally:
        os.close(descriptor)


def write_summary(
    command: str, settings: Settings, backend: Backend, results: Mapping[str, object]
) -> None:
    from quantfuzz.generators import jsonfile  # which is too slow to import in pytest's collection

    summary = {
        "command": command,
        "seed": settings.seed or 0,
        "shard": settings.shard,
        "converter": backend.name,
        "converter_reference": settings.converter,
        "converter_version": backend.version,
        "target": settings.target,
        "tolerance": settings.tolerance,
        **results,
        "versions": environment.versions(),
        "cpu": environment.cpu(),
    }
    jsonfile.write(settings.out / SUMMARY_FILE, summary, SUMMARY_FORMAT)


def set_aside_earlier_summary(out: Path) -> None:
    if (summary := out / SUMMARY_FILE).exists():
        names = (out / f"summary.{number}.json" for number in count(1))
        summary.rename(next(name for name in names if not name.exists()))
