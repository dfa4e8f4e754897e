"""The table of commands and flags. A flag is also a field of Settings, and a key of the file."""

import operator
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from quantfuzz.config import values
from quantfuzz.core.errors import SetupError
from quantfuzz.core.settings import Settings

NO_CONFIG = "--no-config"
_KEYS = {"options": "option", "runners": "runner", "inputs": "input", "float_model": "float"}
BUDGET = {"time", "cases"}  # only one of them can hold

Values = dict[str, Any]  # by field of Settings


class Flag(NamedTuple):
    parse: Callable[[str], Any] | None  # None for a switch
    metavar: str
    help: str  # {} stands for the default
    join: Callable[[Any, Any], Any] | None = None  # of repeats; otherwise the last one holds


def _paths(text: str) -> tuple[Path]:
    return (Path(text),)


def _with_new(earlier: tuple[str, ...], more: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(earlier + more))


FLAGS = {
    "converter": Flag(str, "C", "a built-in name, module:function or file.py:function"),
    "options": Flag(values.option, "K=V", "an option for the converter; repeatable", operator.or_),
    "target": Flag(
        values.target,
        "TARGET",
        "cpu, host, cuda, cuda-emulated or a TVM target string (default: {}, or cuda for a bundle)",
    ),
    "runners": Flag(
        values.command,
        "COMMAND",
        "run converted files in the Python that this starts, as in 'ssh pi python3'; repeatable",
        _with_new,
    ),
    "compile_only": Flag(None, "", "run nothing; compiling is then success"),
    "tolerance": Flag(values.tolerance, "T", "default, strict or steps=N"),
    "timeout": Flag(values.duration, "TIME", "limit for one case (default: {:g}s)"),
    "memory": Flag(values.memory, "SIZE", "limit for one case, such as 8G (default: {} MiB)"),
    "time": Flag(values.duration, "TIME", "such as 60s (default), 10m or 1h30m"),
    "cases": Flag(values.count, "N", "how many cases to draw"),
    "jobs": Flag(values.count, "N", "worker processes (default: {})"),
    "seed": Flag(int, "S", "default: a fresh one"),
    "ops": Flag(values.names, "A,B", "only these ops", operator.add),
    "flows": Flag(values.names, "A,B", "only these flows", operator.add),
    "schemes": Flag(values.names, "A,B", "only these schemes", operator.add),
    "roundtrips": Flag(values.names, "A,B", "one of these in each case, or none", operator.add),
    "engine": Flag(str, "NAME", "the PyTorch engine to draw, or that MODEL was quantized for"),
    "max_nodes": Flag(values.count, "N", "in a graph (default: {})"),
    "like": Flag(
        str, "MODEL", "draw from this model's layers, shapes and scales, but not its weights"
    ),
    "out": Flag(Path, "DIR", "(default: {})"),
    "corpus": Flag(_paths, "DIR", "your known bugs; repeatable", operator.add),
    "retry": Flag(
        _paths, "DIR", "earlier findings, to check again first; repeatable", operator.add
    ),
    "no_bundled_corpus": Flag(None, "", "treat PyTorch's and TVM's bugs as new"),
    "fail_on_pytorch": Flag(None, "", "exit 1 on a new bug in PyTorch too"),
    "reduce": Flag(values.budget, "TIME", "for reducing one failure, or 0 (default: {:g}s)"),
    "shard": Flag(values.shard, "K/N", "part K of N of the seed"),
    "coverage": Flag(Path, "FILE", "what earlier runs covered; this run's counts are added"),
    "resume": Flag(None, "", "carry on with the run in --out"),
    "scheduler": Flag(str, "ADDRESS", "run on this Dask cluster"),
    "inputs": Flag(
        _paths,
        "FILE",
        "samples in a .npy, .npz or .pt file; repeat it for other shapes or consecutive calls",
        operator.add,
    ),
    "converted": Flag(Path, "FILE", "judge this .onnx, .pte, .tflite, .xml or .so file of MODEL"),
    "onnx": Flag(Path, "FILE", "as --converted, but the default converter is TVM's for ONNX"),
    "outputs": Flag(
        _paths,
        "FILE",
        "judge what a device gave: a .npy or .npz for each --input, or a folder of --for-device",
        operator.add,
    ),
    "for_device": Flag(Path, "DIR", "write MODEL with all layers returned, and raw inputs for it"),
    "float_model": Flag(str, "MODEL", "also compare with the model as it was before quantizing"),
    "min_sqnr": Flag(
        values.decibels, "DB", "with --float, fail if an output's SQNR is lower (default: {:g})"
    ),
    "weights": Flag(None, "", "let a finding hold the model's real weights and inputs"),
    "same_as": Flag(str, "ENTRY", "add its matcher to this entry of the corpus"),
    "html": Flag(Path, "FILE", "default: report.html in the first DIR"),
    "junit": Flag(Path, "FILE", "also write JUnit XML"),
    "markdown": Flag(Path, "FILE", "also write a summary for a CI job"),
    "json": Flag(None, "", "for programs"),
}


class Command(NamedTuple):
    summary: str
    fields: str
    operand: tuple[str, str | None, str] | None = None  # its name, argparse's nargs, and its help
    defaults: Mapping[str, Any] = {}


_CHECKING = "converter options target runners compile_only tolerance timeout memory"
_DRAWING = "cases jobs seed ops flows schemes roundtrips engine max_nodes"
_FINDINGS = "out corpus no_bundled_corpus fail_on_pytorch reduce"
_OF_A_MODEL = "inputs float_model min_sqnr converted onnx outputs for_device"
_MODEL = (
    "a TorchScript, .pt2 or .onnx file, or file.py:factory or module:factory that returns"
    " (model, args), (model, kwargs) or (model, args, kwargs). Loading it can run its code"
)

COMMANDS = {
    "run": Command(
        "fuzz a converter",
        f"{_CHECKING} time {_DRAWING} like inputs {_FINDINGS}"
        " retry shard coverage resume scheduler",
    ),
    "check": Command(
        "check the conversion of your own model, layer by layer",
        f"{_OF_A_MODEL} {_CHECKING} engine weights {_FINDINGS}",
        ("MODEL", None, _MODEL),
        # Unscheduled kernels take a minute for each input of a large model. SSD needs 4 GiB.
        {"timeout": 1800.0, "memory": 16384},
    ),
    "replay": Command(
        "check stored cases again",
        f"corpus {_CHECKING}",
        ("PATH", "*", "a case file, a finding's folder or a corpus (default: your corpus)"),
    ),
    "accept": Command(
        "put a finding in a corpus, which makes it known",
        "corpus same_as",
        ("FINDING", None, "a finding's folder"),
    ),
    "report": Command(
        "merge runs, and write a report",
        "html junit markdown",
        ("DIR", "+", "a run's folder or summary, or a folder with runs beneath it"),
    ),
    "bundle": Command(
        "convert cases for a machine that has only the runtime",
        f"converter options target timeout memory {_DRAWING}",
        ("DIR", None, "a new or empty folder"),
        {"cases": 300},  # a few minutes to build, and to run
    ),
    "judge": Command(
        "judge the outputs that came back in a bundle",
        f"converter runners tolerance jobs {_FINDINGS}",
        ("DIR", None, "a bundle, with its outputs/"),
    ),
    "aarch64": Command(
        "set up a runner on an emulated ARM CPU, with the runtime of each converter here",
        "",
        ("DIR", None, "a new or empty folder, or one from this command"),
    ),
    "list": Command("show ops, flows, schemes, round-trips, converters and targets", "json"),
}


class Parser(ArgumentParser):
    def __init__(self, **keywords: Any) -> None:
        super().__init__(allow_abbrev=False, **keywords)  # a new flag must not break a script

    def error(self, message: str) -> NoReturn:
        raise SetupError(f"{message}; see {self.prog} --help")


def key_of(field: str) -> str:
    """Its flag without the dashes, and its key in the file."""
    return _KEYS.get(field, field.replace("_", "-"))


def opposite(key: str) -> str:
    """Give the name that undoes a switch."""
    return key.removeprefix("no-") if key.startswith("no-") else f"no-{key}"


def parser_of(name: str) -> Parser:
    command = COMMANDS[name]
    epilog = "Flags override [tool.quantfuzz] in pyproject.toml."
    epilog += " To undo a switch that is set there, add or drop 'no-' in its name."
    parser = Parser(prog=f"quantfuzz {name}", description=command.summary, epilog=epilog)
    if command.operand:
        metavar, nargs, text = command.operand
        parser.add_argument("operand", nargs=nargs, metavar=metavar, help=text)
    budget = parser.add_mutually_exclusive_group() if name == "run" else parser
    for field in command.fields.split():
        key, (parse, metavar, text, _) = key_of(field), FLAGS[field]
        text = text.format(command.defaults.get(field, getattr(Settings, field, None)))
        add = (budget if field in BUDGET else parser).add_argument
        if parse:
            add(f"--{key}", dest=field, action="append", type=parse, metavar=metavar, help=text)
        else:
            add(f"--{key}", dest=field, action="append_const", const=True, help=text)
            add(f"--{opposite(key)}", dest=field, action="append_const", const=False, help=SUPPRESS)
    parser.add_argument(NO_CONFIG, action="store_true", help="do not read pyproject.toml")
    return parser


def parse(command: str, argv: Sequence[str]) -> Values:
    given = vars(parser_of(command).parse_args(argv))
    found = {field: joined(field, x) for field, x in given.items() if field in FLAGS and x}
    if command == "check":
        return {**found, "model": given["operand"]}
    operands = [x] if isinstance(x := given.get("operand", []), str) else x
    return {**found, "paths": tuple(map(Path, operands))}


def joined(field: str, repeats: Sequence[Any]) -> Any:
    return reduce(FLAGS[field].join or (lambda _, last: last), repeats)


def words_of(settings: Settings, fields: Iterable[str]) -> list[str]:
    """The flags that give another process these fields."""
    words = []
    for field in (field for field in FLAGS if field in fields):
        flag, value = f"--{key_of(field)}", getattr(settings, field)
        if isinstance(value, bool) or value in (None, ""):
            words += [flag] * bool(value)
        elif isinstance(value, Mapping):
            words += [f"{flag}={key}={item}" for key, item in value.items()]
        elif FLAGS[field].join:
            words += [f"{flag}={item}" for item in value]
        else:
            text = "{}/{}".format(*value) if field == "shard" else value
            words.append(f"{flag}={value:f}" if isinstance(value, float) else f"{flag}={text}")
    return words
