"""quantfuzz accept"""

from argparse import ArgumentParser
from pathlib import Path


def add(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("finding", type=Path, metavar="FINDING", help="a finding's folder")
    add("--corpus", type=Path, default=Path("corpus"), metavar="DIR", help="default: corpus")
    add("--same-as", metavar="ENTRY", help="add its matcher to this entry of the corpus")
