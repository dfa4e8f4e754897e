"""The arguments that `run` and `replay` share."""

from argparse import Namespace

from quantfuzz.loading import check_reference
from quantfuzz.settings import Settings


def settings_from(args: Namespace, converter: str, tolerance: str = "default") -> Settings:
    check_reference(converter)
    tolerance = args.tolerance or tolerance
    return Settings(converter, dict(args.option), args.target, tolerance, args.timeout, args.memory)
