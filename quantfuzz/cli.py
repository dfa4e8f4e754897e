"""The command line. It imports a command only to run it, so that --help answers at once."""

import importlib
import os
import sys
import traceback
from argparse import ArgumentParser
from collections.abc import Sequence
from typing import Any, NoReturn

from quantfuzz import environment
from quantfuzz.commands import Status
from quantfuzz.errors import SetupError

# Each has its module in `flags` and in `commands`.
_COMMANDS = {
    "run": ("run", "fuzz a converter"),
    "check": ("check", "check the conversion of your own model, layer by layer"),
    "replay": ("replay", "check stored cases again"),
    "accept": ("accept", "put a finding in a corpus, which makes it known"),
    "report": ("report", "merge runs, and write a report"),
    "bundle": ("bundle", "compile cases for a machine that has only TVM's runtime"),
    "judge": ("judge", "judge the outputs that came back in a bundle"),
    "list": ("listing", "show ops, flows, round-trips, converters and targets"),
}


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
    for name, (module, text) in _COMMANDS.items():
        subparser = commands.add_parser(name, help=text, description=text)
        subparser.set_defaults(module=module)
        importlib.import_module(f"quantfuzz.flags.{module}").add(subparser)
    return parser
