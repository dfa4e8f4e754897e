"""quantfuzz check"""

from argparse import ArgumentParser


def add(parser: ArgumentParser) -> None:
    pass
