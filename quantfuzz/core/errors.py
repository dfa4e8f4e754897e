"""The exceptions that cross layers, and the exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    OK = 0
    FINDING = 1
    USAGE = 2
    HARNESS_ERROR = 3


class SetupError(ValueError):
    """Bad usage or a broken set-up. The message is one line, with the cause and the remedy."""


class RunnerError(SetupError):
    """A runner cannot start, lacks a package or is lost. That is never a case's fault."""


class Unsupported(Exception):
    """Raised by a converter to decline a model. Every other exception is a crash."""


class NoSuchForm(Unsupported):
    """PyTorch cannot give the model in the form that a converter asked for."""


class OnlyCompiled(Exception):
    """Ends a check whose converted model cannot run here, or is not to. The message says why."""
