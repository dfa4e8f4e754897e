"""The command line. It imports a command only to run it, so that --help answers at once."""

import importlib
import math
import os
import re
import sys
import traceback
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from quantfuzz import environment
from quantfuzz.commands import Status
from quantfuzz.errors import SetupError
from quantfuzz.oracle.tolerance import Tolerance
from quantfuzz.settings import DEFAULT_MEMORY, DEFAULT_TIMEOUT

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}
_MOST_DEFAULT_JOBS = 8  # each worker takes about 1 GiB


def main(argv: Sequence[str] | None = None) -> int:
    try:
        args = _parser().parse_args(argv)
        return int(importlib.import_module(f"quantfuzz.commands.{args.module}").main(args))
    except KeyboardInterrupt:
        return _refuse("interrupted")
    except ModuleNotFoundError as error:
        return _refuse(f"the package {error.name} is missing; install quantfuzz again with pip")
    except BrokenPipeError:  # as in `quantfuzz list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Status.USAGE
    except OSError as error:
        return _refuse(f"{error}; check the path, its permissions and the free space")
    except SetupError as error:
        return _refuse(str(error))
    except Exception as error:
        from quantfuzz.generators.domain import DomainError
        from quantfuzz.generators.jsonfile import FileError

        if isinstance(error, DomainError | FileError):
            return _refuse(str(error))
        traceback.print_exc()
        print("quantfuzz: harness error, a bug in quantfuzz. Please report it", file=sys.stderr)
        return Status.HARNESS_ERROR


def _refuse(message: str) -> Status:
    from quantfuzz.terminal import printable

    print(f"quantfuzz: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
    return Status.USAGE


class _Parser(ArgumentParser):
    def __init__(self, **keywords: Any) -> None:
        super().__init__(allow_abbrev=False, **keywords)  # a new flag must not break a script

    def error(self, message: str) -> NoReturn:
        raise SetupError(f"{message}; see {self.prog} --help")


def _parser() -> ArgumentParser:
    parser = _Parser(
        prog="quantfuzz", description="Find bugs in converters of quantized PyTorch models."
    )
    parser.add_argument(
        "--version", action="version", version=str(environment.version("quantfuzz"))
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, text: str) -> ArgumentParser:
        subparser: ArgumentParser = commands.add_parser(name, help=text, description=text)
        subparser.set_defaults(module=module)
        return subparser

    _add_run(command("run", "run", "fuzz a converter"))

    replay = command("replay", "replay", "check stored cases again")
    replay.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="a case file, a finding's folder or a corpus",
    )
    _add_checking(replay, "an entry's own, or qrelax")

    accept = command("accept", "accept", "put a finding in a corpus, which makes it known")
    accept.add_argument("finding", type=Path, metavar="FINDING", help="a finding's folder")
    accept.add_argument(
        "--corpus", type=Path, default=Path("corpus"), metavar="DIR", help="default: corpus"
    )
    accept.add_argument(
        "--same-as", metavar="ENTRY", help="add its matcher to this entry of the corpus"
    )

    listing = command("list", "listing", "show ops, flows, round-trips, converters and targets")
    listing.add_argument("--json", action="store_true", help="for programs")
    return parser


def _add_checking(parser: ArgumentParser, default_converter: str) -> None:
    add = parser.add_argument
    add(
        "--converter",
        metavar="C",
        help=f"a built-in name, module:function or file.py:function (default: {default_converter})",
    )
    add(
        "--option",
        type=_option,
        action="append",
        default=[],
        metavar="K=V",
        help="an option for the converter; repeatable",
    )
    add("--target", default="cpu", help="cpu (default), cuda or a TVM target string")
    add("--tolerance", type=_tolerance, metavar="T", help="default, strict or steps=N")
    add(
        "--timeout",
        type=_duration,
        default=DEFAULT_TIMEOUT,
        metavar="TIME",
        help="limit for one case (default: %(default)gs)",
    )
    add(
        "--memory",
        type=_count,
        default=DEFAULT_MEMORY,
        metavar="MIB",
        help="limit for one case (default: %(default)s)",
    )


def _add_run(parser: ArgumentParser) -> None:
    _add_checking(parser, "qrelax")
    budget, add = parser.add_mutually_exclusive_group(), parser.add_argument
    budget.add_argument("--time", type=_duration, help="such as 60s (default), 10m or 2h")
    budget.add_argument("--cases", type=_count, metavar="N", help="check this many cases")
    add("--seed", type=int, metavar="S", help="default: a fresh one")
    add(
        "--jobs",
        type=_count,
        default=_default_jobs(),
        metavar="N",
        help="worker processes (default: %(default)s)",
    )
    add(
        "--out",
        type=Path,
        default=Path("quantfuzz-out"),
        metavar="DIR",
        help="default: %(default)s",
    )
    add("--ops", metavar="A,B", help="only these ops")
    add("--flows", metavar="A,B", help="only these flows")
    add("--roundtrips", metavar="A,B", help="one of these in each case; none is a name too")
    add("--engine", metavar="NAME", help="only this PyTorch engine")
    add(
        "--max-nodes", type=_count, default=8, metavar="N", help="in a graph (default: %(default)s)"
    )
    add(
        "--corpus",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="your known bugs; repeatable",
    )
    add(
        "--no-bundled-corpus",
        action="store_true",
        help="treat known bugs of PyTorch and TVM as new",
    )
    add("--fail-on-pytorch", action="store_true", help="exit 1 on a new bug in PyTorch too")


def _default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(cores or 1, _MOST_DEFAULT_JOBS)


def _duration(text: str) -> float:
    match = re.fullmatch(r"([0-9]*\.?[0-9]+)([smh]?)", text)
    if not match or not 0 < float(match[1]) < math.inf:
        raise ArgumentTypeError(f"{text!r} is no duration; use a form such as 30s, 10m or 2h")
    return float(match[1]) * _UNITS[match[2]]


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,15}", text) or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def _option(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise ArgumentTypeError(f"{text!r} is not of the form KEY=VALUE")
    return key, value


def _tolerance(text: str) -> str:
    try:
        Tolerance.parse(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
    return text
