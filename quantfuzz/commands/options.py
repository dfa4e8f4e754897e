"""The arguments that several commands share."""

from argparse import Namespace

from quantfuzz import corpus
from quantfuzz.corpus import Stored
from quantfuzz.loading import check_reference, name_of
from quantfuzz.settings import Settings


def known_bugs(args: Namespace, converter: str) -> tuple[list[Stored], list[Stored]]:
    """The user's own, and the bundled ones."""
    name = name_of(converter)
    own = [stored for path in args.corpus for stored in corpus.open_bugs(path, name)]
    return own, [] if args.no_bundled_corpus else corpus.open_bugs(corpus.BUNDLED, name)


def settings_from(args: Namespace, converter: str, target: str = "cpu") -> Settings:
    """`target` holds unless a flag gives one."""
    check_reference(converter)
    return Settings(
        converter,
        dict(args.option),
        args.target or target,
        args.tolerance or "default",
        args.timeout,
        args.memory,
        args.compile_only,
    )
