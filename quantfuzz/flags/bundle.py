"""quantfuzz bundle"""

from argparse import ArgumentParser
from pathlib import Path

from quantfuzz.flags import run, values
from quantfuzz.settings import DEFAULT_MEMORY, DEFAULT_TIMEOUT

_DEFAULT_CASES = 300  # a few minutes to build, and to run


def add(parser: ArgumentParser) -> None:
    add, default = parser.add_argument, "(default: %(default)s)"
    add("bundle", type=Path, metavar="DIR", help="a new or empty folder")
    add("--converter", metavar="C", help="qrelax (default), tvm-onnx or tvm-export")
    text = "an option for the converter; repeatable"
    add("--option", type=values.option, action="append", default=[], metavar="K=V", help=text)
    add("--target", help="cuda (default), cpu or a TVM target string")
    add(
        "--cases", type=values.count, default=_DEFAULT_CASES, metavar="N", help=f"to draw {default}"
    )
    text = "limit for building one case, and for running it (default: %(default)gs)"
    add("--timeout", type=values.duration, default=DEFAULT_TIMEOUT, metavar="TIME", help=text)
    text = f"limit for building one case {default}"
    add("--memory", type=values.count, default=DEFAULT_MEMORY, metavar="MIB", help=text)
    run.add_jobs(parser)
    run.add_drawing(parser)
    parser.set_defaults(tolerance=None, compile_only=False)
