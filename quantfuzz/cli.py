"""The command line. It imports a command only to run it, so that --help answers at once."""

import importlib
import os
import sys
import traceback
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from quantfuzz import config, environment
from quantfuzz.commands import Status
from quantfuzz.errors import SetupError
from quantfuzz.flags import COMMANDS, Parser


def main(argv: Sequence[str] | None = None) -> int:
    args = Namespace(configured={})
    try:
        args = _parse(sys.argv[1:] if argv is None else argv)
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
        return _refuse(config.with_source(str(error), args))
    except Exception as error:
        from quantfuzz.generators.domain import DomainError
        from quantfuzz.generators.jsonfile import FileError

        if isinstance(error, DomainError | FileError):
            return _refuse(config.with_source(str(error), args))
        traceback.print_exc()
        print("quantfuzz: harness error, a bug in quantfuzz. Please report it", file=sys.stderr)
        return Status.HARNESS_ERROR


def _refuse(message: str) -> Status:
    from quantfuzz.terminal import printable

    print(f"quantfuzz: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
    return Status.USAGE


def _parse(argv: Sequence[str]) -> Namespace:
    args = config.parse(_chooser().parse_args(argv[:1]).command, argv[1:])
    if args.config:  # for a converter that is a module beside that file; workers inherit the path
        sys.path.append(str(args.config.parent.resolve()))
    return args


def _chooser() -> ArgumentParser:
    """It reads only the command's name, since that decides which settings apply."""
    parser = Parser(
        prog="quantfuzz", description="Find bugs in converters of quantized PyTorch models."
    )
    parser.add_argument(
        "--version", action="version", version=str(environment.version("quantfuzz"))
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")
    for name, (_, text) in COMMANDS.items():
        commands.add_parser(name, help=text)
    return parser
