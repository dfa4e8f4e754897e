"""The arguments that several commands share."""

from argparse import Namespace

from quantfuzz.loading import check_reference
from quantfuzz.settings import Settings


def settings_from(
    args: Namespace, converter: str, tolerance: str = "default", target: str = "cpu"
) -> Settings:
    """`tolerance` and `target` hold unless a flag gives them."""
    check_reference(converter)
    return Settings(
        converter,
        dict(args.option),
        args.target or target,
        args.tolerance or tolerance,
        args.timeout,
        args.memory,
        args.compile_only,
    )
