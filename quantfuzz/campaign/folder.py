"""A run's output folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from quantfuzz.errors import SetupError

SUMMARY_FILE = "summary.json"
SUMMARY_FORMAT = 1


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Hold the folder for one run. The summary of an earlier run is kept under a number."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        (probe := out / f".writable.{os.getpid()}").touch()
        probe.unlink()
        descriptor = os.open(out, os.O_RDONLY)
    except OSError as error:
        raise SetupError(
            f"cannot write to {out} ({error.strerror}); choose another --out"
        ) from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(f"another run is writing to {out}; choose another --out") from None
        for pattern in ("", "findings/*/"):  # of a run that was killed while it wrote
            for partial in out.glob(f"{pattern}.*.partial"):
                partial.unlink()
        yield
    finally:
        os.close(descriptor)


def set_aside_earlier_summary(out: Path) -> None:
    if (summary := out / SUMMARY_FILE).exists():
        names = (out / f"summary.{number}.json" for number in count(1))
        summary.rename(next(name for name in names if not name.exists()))
