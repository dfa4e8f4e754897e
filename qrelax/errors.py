"""The converter's one exception."""


class UnsupportedError(Exception):
    """A valid model holds an op or construct that qrelax declines. The message names it."""
