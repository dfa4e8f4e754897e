"""Printing. Text from converters and files is never read as markup or as control codes."""

import re
from functools import cache

from rich.console import Console
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@cache
def console() -> Console:
    return Console(soft_wrap=True, highlight=False)


def printable(text: str) -> str:
    escaped = _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)
    return escaped.encode(console().encoding, "backslashreplace").decode(console().encoding)


def say(text: str, style: str = "") -> None:
    console().print(Text(printable(text), style))
