"""Settings from [tool.quantfuzz] in pyproject.toml.

Each key stands for the flag of its name, so the commands' parsers are the only table of them.
"""

import os
import re
import tomllib
from argparse import Action, ArgumentTypeError, Namespace
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import takewhile
from pathlib import Path
from typing import Any

from quantfuzz.errors import SetupError
from quantfuzz.flags import COMMANDS, NO_CONFIG, Parser, opposite, parser_of, values

FILE = "pyproject.toml"
DEFAULT_CORPUS = "corpus"
PYTEST = "pytest"  # the plugin's table, which has the keys of `run`

# The top table has the keys of `run`. Other commands take only those that mean the same to them:
# a limit that suits a drawn case would kill a real model, and two commands must not share `out`.
_FOR_ALL = {"converter", "option", "target", "compile-only", "tolerance", "corpus"}
_FOR_ALL |= {"ops", "flows", "roundtrips", "max-nodes"}
_FOR_REPLAY = {*_FOR_ALL, "timeout", "memory"}

Flags = dict[str, list[str]]  # a key, to the command-line words that it stands for


@dataclass(frozen=True)
class Config:
    path: Path | None = None  # from the current folder, as all paths here are
    tables: Mapping[str, Flags] = field(default_factory=dict)  # by command; the top one is ""

    def flags(self, command: str, argv: Sequence[str]) -> Flags:
        """The settings of a command that its arguments leave in force."""
        parser = _parser(command)
        top = self.tables.get("", {})
        if command not in ("run", PYTEST):
            shared = (_FOR_REPLAY if command == "replay" else _FOR_ALL) & parser.by_key.keys()
            top = {key: words for key, words in top.items() if key in shared}
        own = self.tables.get(command, {})
        flags = _left_by(words_of(own), top, parser)
        if "option" in own:
            own = {**own, "option": flags.get("option", []) + own["option"]}
        return _left_by(argv, flags | own, parser)


def parse(command: str, argv: Sequence[str]) -> Namespace:
    """The arguments, with the settings under them. `configured` holds those that are in force."""
    skipped = {NO_CONFIG, "--help", "-h"}.intersection(argv)
    config = Config() if skipped else load(Path.cwd())
    flags = config.flags(command, argv)
    if "corpus" in flags and command == "accept":
        flags["corpus"] = flags["corpus"][:1]
    elif "corpus" in flags:
        flags["corpus"] = [word for word in flags["corpus"] if not is_corpus_to_come(word)]
    args = _parser(command).parse_args([*words_of(flags), *argv])
    args.config, args.configured = config.path, flags
    return args


def is_corpus_to_come(word: str) -> bool:
    """A project has no corpus until its first `accept`."""
    return word.startswith("--corpus=") and not Path(_value(word)).exists()


def words_of(flags: Flags) -> list[str]:
    return [word for words in flags.values() for word in words]


def with_source(message: str, args: Namespace) -> str:
    """Names and files are checked only when a command runs. Say if the bad one was a setting."""
    cause = f" {message.partition('; ')[0]} "
    for key, words in args.configured.items():
        for text in map(_value, words):
            mentions = [repr(name.strip()) for name in (text, *re.split("[,=:]", text))]
            if key == "converter":
                mentions += [f" {text} ", f" {text.rpartition(':')[0]} "]
            if any(mention in cause for mention in mentions):
                return f"{message} (the setting {key} in {args.config})"
    return message


def load(start: Path) -> Config:
    """From the nearest pyproject.toml at or above `start`, within its repository."""
    for folder in (start, *start.parents):
        if (folder / FILE).is_file():
            return _read(Path(os.path.relpath(folder / FILE)))
        if (folder / ".git").exists():
            break
    return Config()


def _read(path: Path) -> Config:
    data = path.read_bytes()
    # A broken file that has nothing for us is not ours to refuse. UTF-16 pads letters with zeros.
    if b"quantfuzz" not in data.replace(b"\0", b""):
        return Config()
    try:
        tools = tomllib.loads(data.decode("utf-8-sig")).get("tool")
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not in UTF-8, as TOML must be; save it so") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SetupError(f"{path} is not valid TOML: {error}; mend it") from None
    if not isinstance(tools, dict) or "quantfuzz" not in tools:
        return Config()
    top = {"corpus": DEFAULT_CORPUS, **_as_table(tools["quantfuzz"], f"{path}: tool.quantfuzz")}
    tables = {name: top.pop(name) for name in (*COMMANDS, PYTEST) if name in top}
    return Config(path, {name: _table(path, name, x) for name, x in {"": top, **tables}.items()})


def _as_table(value: Any, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise SetupError(f"{where}: expected a table")
    return value


def _parser(command: str) -> Parser:
    return parser_of(command if command in COMMANDS else "run")


def _table(path: Path, command: str, table: Any) -> Flags:
    parser, where = _parser(command), f"{path}: tool.quantfuzz.{command}".rstrip(".")
    flags: Flags = {}
    for key, value in _as_table(table, where).items():
        try:
            if (action := parser.by_key.get(key)) is None:
                raise ValueError(f"unknown key; {_suggestion(key, command)}")
            for other in flags:
                if parser.by_key[other].dest in parser.rivals(action):
                    raise ValueError(f"not allowed with {other}; keep one of them")
            flags[key] = _words(key, value, action, path.parent)
        except (ValueError, ArgumentTypeError) as error:
            raise SetupError(f"{where}.{key}: {error}") from None
    return flags


def _suggestion(key: str, command: str) -> str:
    keys = list(_parser(command).by_key)
    if homes := [name for name in COMMANDS if key in parser_of(name).by_key]:
        return f"it belongs in [tool.quantfuzz.{homes[0]}]"
    if close := get_close_matches(key.lower(), keys if command else [*keys, *COMMANDS, PYTEST], 1):
        return f"did you mean {close[0]}?"
    return f"choose from {', '.join(keys)}"


def _words(key: str, value: Any, action: Action, folder: Path) -> list[str]:
    if action.nargs == 0:
        if not isinstance(value, bool):
            raise ValueError("expected true or false, without quotes")
        return [f"--{key}" if value else opposite(f"--{key}")]
    texts = _texts(value, action)
    for text in texts:
        _check(text, action)
    if action.type is Path:
        texts = [_rebased(text, folder) for text in texts]
    elif key == "converter" and texts[0].rpartition(":")[0].endswith(".py"):
        texts = [_rebased(texts[0], folder)]
    return [f"--{key}={text}" for text in texts]


def _texts(value: Any, action: Action) -> list[str]:
    """One for each time that the flag would be given."""
    if isinstance(value, dict) and action.type is values.option:
        switches = {key: str(item).lower() for key, item in value.items() if type(item) is bool}
        return [f"{key}={_text(item)}" for key, item in (value | switches).items()]
    if isinstance(value, list) and isinstance(action.default, list):  # repeatable
        return [_text(item) for item in value]
    if isinstance(value, list) and "," in str(action.metavar):
        return [",".join(map(_text, value))]
    return [_text(value)]


def _text(value: Any) -> str:
    if type(value) not in (str, int, float) or "\0" in str(value):
        raise ValueError(f"expected one string or number, not {value!r}")
    return str(value)


def _check(text: str, action: Action) -> None:
    if not text:
        raise ValueError("it is empty; give a value, or drop the key")
    try:
        value = action.type(text) if callable(action.type) else text
    except ValueError:
        raise ValueError(f"{text!r} is no valid {getattr(action.type, '__name__', '')}") from None
    if action.choices and value not in action.choices:
        raise ValueError(f"unknown value {text!r}; choose from {', '.join(action.choices)}")


def _rebased(text: str, folder: Path) -> str:
    return str(folder / os.path.expanduser(text))  # noqa: PTH111  (Path's raises on a bad user)


def _left_by(argv: Iterable[str], flags: Flags, parser: Parser) -> Flags:
    """A flag replaces the setting of its name, and its rivals. Options override key by key."""
    words, by_flag = list(takewhile("--".__ne__, argv)), parser.by_flag
    given = [by_flag[flag] for word in words if (flag := word.partition("=")[0]) in by_flag]
    replaced = {dest for action in given for dest in parser.rivals(action)} - {"option"}
    ours, theirs = _converter(flags.get("converter", [])), _converter(words)
    if ours and theirs and ours != theirs:
        replaced.add("option")  # they were meant for another converter
    return {key: x for key, x in flags.items() if parser.by_key[key].dest not in replaced}


def _converter(words: Sequence[str]) -> Path | None:
    """As a path, so that two ways to one file are equal."""
    parser = Parser(add_help=False)
    parser.add_argument("--converter", nargs="?")
    reference = parser.parse_known_args(words)[0].converter
    return Path(reference).resolve() if reference else None


def _value(word: str) -> str:
    return word.partition("=")[2]
