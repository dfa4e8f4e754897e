"""Whether the installed packages have a bundled bug, by its reproducer and not by our oracle."""

import subprocess
import sys
from functools import cache

import pytest

from quantfuzz.findings import corpus


@cache
def _shows(entry):
    command = [sys.executable, corpus.BUNDLED / entry / "repro.py"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode in (0, 1), result.stderr
    return result.returncode == 1


def require_bug(entry, verdict):
    """Skip if the bug is fixed. If it is not, the oracle must have seen it."""
    if not verdict.is_finding and not _shows(entry):
        pytest.skip(f"these versions do not have the bug {entry}")
    assert verdict.is_finding, verdict
