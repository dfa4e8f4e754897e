"""Parsers for the values of flags."""

import math
import re
from argparse import ArgumentTypeError

from quantfuzz.oracle.tolerance import Tolerance

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


def duration(text: str) -> float:
    match = re.fullmatch(r"([0-9]*\.?[0-9]+)([smh]?)", text)
    if not match or not 0 < float(match[1]) < math.inf:
        raise ArgumentTypeError(f"{text!r} is no duration; use a form such as 30s, 10m or 2h")
    return float(match[1]) * _UNITS[match[2]]


def count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,15}", text) or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def option(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise ArgumentTypeError(f"{text!r} is not of the form KEY=VALUE")
    return key, value


def tolerance(text: str) -> str:
    try:
        Tolerance.parse(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
    return text


def shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ArgumentTypeError(f"{text!r} is no shard; use K/N with K from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])
