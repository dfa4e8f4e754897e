"""quantfuzz replay"""

from argparse import ArgumentParser
from pathlib import Path

from quantfuzz.flags.checking import add_shared


def add(parser: ArgumentParser) -> None:
    paths = "a case file, a finding's folder or a corpus"
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help=paths)
    add_shared(parser, "an entry's own, or qrelax")
