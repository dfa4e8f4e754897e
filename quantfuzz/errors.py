"""The error that is the user's to mend."""


class SetupError(ValueError):
    """Bad usage or a broken set-up. The message is one line, with the cause and the remedy."""
