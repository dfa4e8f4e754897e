"""The flags of each command, apart from its code so that --help imports nothing heavy.

Each module named after a command has `add(parser)`. A flag is also a key of [tool.quantfuzz].
"""

import importlib
from argparse import SUPPRESS, Action, ArgumentParser
from typing import Any, NoReturn

from quantfuzz.errors import SetupError

# Each has its module in `flags` and in `commands`.
COMMANDS = {
    "run": ("run", "fuzz a converter"),
    "check": ("check", "check the conversion of your own model, layer by layer"),
    "replay": ("replay", "check stored cases again"),
    "accept": ("accept", "put a finding in a corpus, which makes it known"),
    "report": ("report", "merge runs, and write a report"),
    "bundle": ("bundle", "compile cases for a machine that has only TVM's runtime"),
    "judge": ("judge", "judge the outputs that came back in a bundle"),
    "list": ("listing", "show ops, flows, round-trips, converters and targets"),
}

NO_CONFIG = "--no-config"
_EPILOG = (
    "Flags override [tool.quantfuzz] in pyproject.toml."
    " To undo a switch that is set there, add or drop 'no-' in its name."
)


class Parser(ArgumentParser):
    def __init__(self, **keywords: Any) -> None:
        super().__init__(allow_abbrev=False, **keywords)  # a new flag must not break a script

    def error(self, message: str) -> NoReturn:
        raise SetupError(f"{message}; see {self.prog} --help")

    @property
    def by_flag(self) -> dict[str, Action]:
        return {flag: action for action in self._actions for flag in action.option_strings}

    @property
    def by_key(self) -> dict[str, Action]:
        """The flags that can be settings, by their names without the dashes."""
        return {
            flag.removeprefix("--"): action
            for flag, action in self.by_flag.items()
            if flag.startswith("--") and flag not in ("--help", NO_CONFIG)
            if action.help != SUPPRESS
        }

    def rivals(self, action: Action) -> set[str]:
        """The destinations of this flag, and of those that may not be given with it."""
        groups = [group._group_actions for group in self._mutually_exclusive_groups]
        return {action.dest, *(x.dest for group in groups if action in group for x in group)}


def opposite(flag: str) -> str:
    return f"--{flag[5:]}" if flag.startswith("--no-") else f"--no-{flag[2:]}"


def parser_of(command: str) -> Parser:
    module, text = COMMANDS[command]
    parser = Parser(prog=f"quantfuzz {command}", description=text, epilog=_EPILOG)
    parser.set_defaults(module=module)
    importlib.import_module(f"quantfuzz.flags.{module}").add(parser)
    for key, action in parser.by_key.items():
        if action.nargs == 0 and (flag := opposite(f"--{key}")) not in parser.by_flag:
            undo = {"const": action.default, "default": SUPPRESS, "help": SUPPRESS}
            parser.add_argument(flag, dest=action.dest, action="store_const", **undo)
    parser.add_argument(NO_CONFIG, action="store_true", help="do not read pyproject.toml")
    return parser
