"""The ops that each release of a delegate takes, as benchmarks/probe.py has found by trying."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from packaging.version import Version

from quantfuzz.core import environment


def file_of(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.json")


def table(name: str) -> dict[str, dict[str, list[str]]]:
    """Give the ops by release, and then by whether they are on int8 or in float."""
    return dict(json.loads(file_of(name).read_text()))


def is_taken(name: str, package: str, node: Any) -> bool:
    ops = _of_this_release(name, package)
    is_quantized = any(x.role == "output" for x in node.schemes)
    return node.op in ops["int8"] or (node.op in ops["float"] and not is_quantized)


@cache
def _of_this_release(name: str, package: str) -> dict[str, list[str]]:
    """A release that was never probed gets the table of the one before it, or the oldest."""
    by_release = table(name)
    releases, own = sorted(by_release, key=Version), environment.version(package)
    earlier = [x for x in releases if not own or Version(x) <= Version(own)]
    return by_release[earlier[-1] if earlier else releases[0]]
