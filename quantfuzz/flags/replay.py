"""quantfuzz replay"""

from argparse import ArgumentParser
from pathlib import Path

from quantfuzz.flags.checking import add_shared


def add(parser: ArgumentParser) -> None:
    add = parser.add_argument
    paths = "a case file, a finding's folder or a corpus"
    add("paths", nargs="*", type=Path, metavar="PATH", help=paths)
    corpus = "what to replay if no PATH is given; repeatable (default: corpus)"
    add("--corpus", type=Path, action="append", default=[], metavar="DIR", help=corpus)
    add_shared(parser, "an entry's own, or qrelax")
