"""quantfuzz list"""

from argparse import ArgumentParser


def add(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="for programs")
