"""The flags of every command that runs a converter."""

from argparse import ArgumentParser

from quantfuzz.flags import values
from quantfuzz.settings import DEFAULT_MEMORY, DEFAULT_TIMEOUT


def add_shared(parser: ArgumentParser, default_converter: str) -> None:
    add = parser.add_argument
    add(
        "--converter",
        metavar="C",
        help=f"a built-in name, module:function or file.py:function (default: {default_converter})",
    )
    add(
        "--option",
        type=values.option,
        action="append",
        default=[],
        metavar="K=V",
        help="an option for the converter; repeatable",
    )
    add("--target", help="cpu (default), cuda or a TVM target string")
    add("--compile-only", action="store_true", help="run nothing; compiling is then success")
    add("--tolerance", type=values.tolerance, metavar="T", help="default, strict or steps=N")
    add(
        "--timeout",
        type=values.duration,
        default=DEFAULT_TIMEOUT,
        metavar="TIME",
        help="limit for one case (default: %(default)gs)",
    )
    add(
        "--memory",
        type=values.count,
        default=DEFAULT_MEMORY,
        metavar="MIB",
        help="limit for one case (default: %(default)s)",
    )
