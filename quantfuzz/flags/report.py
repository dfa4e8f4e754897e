"""quantfuzz report"""

from argparse import ArgumentParser
from pathlib import Path


def add(parser: ArgumentParser) -> None:
    add = parser.add_argument
    folders = "a run's folder or summary, or a folder with runs beneath it"
    add("folders", nargs="+", type=Path, metavar="DIR", help=folders)
    add("--html", type=Path, metavar="FILE", help="default: report.html in the first DIR")
    add("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    add("--markdown", type=Path, metavar="FILE", help="also write a summary for a CI job")
