"""One module for each command. Its `main` takes the parsed arguments and gives the exit status."""

from enum import IntEnum


class Status(IntEnum):
    OK = 0
    FINDING = 1
    USAGE = 2
    HARNESS_ERROR = 3
