"""quantfuzz judge"""

from argparse import ArgumentParser


def add(parser: ArgumentParser) -> None:
    pass
