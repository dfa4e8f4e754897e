"""quantfuzz judge"""

from argparse import ArgumentParser
from pathlib import Path

from quantfuzz.flags import run, values


def add(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", type=Path, metavar="DIR", help="a bundle, with its outputs/")
    add("--tolerance", type=values.tolerance, metavar="T", help="default, strict or steps=N")
    run.add_jobs(parser)
    run.add_findings(parser)
    parser.set_defaults(compile_only=False)
