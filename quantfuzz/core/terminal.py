"""Prints text so that neither a terminal nor a CI log takes any of it for a command."""

import re
from functools import cache

from rich.console import Console
from rich.text import Text

from quantfuzz.core.markup import visible

# GitHub's ::error:: and the older ##[error], but not C++ names or slices.
_CI_COMMAND = re.compile(r"(?<![\w>\[]):(?=:)|#(?=#(vso)?\[)")


@cache
def console() -> Console:
    return Console(soft_wrap=True, highlight=False)


def printable(text: str) -> str:
    escaped = _CI_COMMAND.sub(lambda match: f"\\x{ord(match[0]):02x}", visible(text))
    return escaped.encode(console().encoding, "backslashreplace").decode(console().encoding)


def say(text: str, style: str = "") -> None:
    console().print(Text(printable(text), style))
