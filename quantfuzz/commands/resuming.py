"""The arguments of a run, as `--resume` stores and restores them."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from quantfuzz.errors import SetupError
from quantfuzz.flags import run

# These decide what the cases and their verdicts are, so a run cannot change them half-way.
_FIXED = (
    *("converter", "option", "target", "tolerance", "compile_only", "seed", "shard"),
    *("ops", "flows", "roundtrips", "engine", "max_nodes"),
)
_CHANGEABLE = ("timeout", "memory", "corpus", "no_bundled_corpus", "fail_on_pytorch", "coverage")
_BUDGET = ("time", "cases")


def stored(args: Namespace) -> dict[str, Any]:
    chosen = {name: getattr(args, name) for name in (*_FIXED, *_CHANGEABLE, *_BUDGET)}
    plain: dict[str, Any] = json.loads(json.dumps(chosen, default=str))
    return plain


def restored(args: Namespace, earlier: dict[str, Any]) -> Namespace:
    """A flag that is left out has the value that it had."""
    run.add(parser := ArgumentParser())
    given, defaults = stored(args), stored(parser.parse_args([]))
    earlier = {**defaults, **earlier}
    # A value from pyproject.toml was there when the run began, too.
    typed = [name for name in given if name.replace("_", "-") not in args.configured]
    given = {name: given[name] for name in typed if given[name] != defaults[name]}
    for name in set(_FIXED).intersection(given):
        if given[name] != earlier[name]:
            flag, before = f"--{name.replace('_', '-')}", json.dumps(earlier[name])
            raise SetupError(
                f"the run in {args.out} has {flag} {before}; leave {flag} out, or drop --resume"
            )
    if set(_BUDGET).intersection(given):
        earlier.update(dict.fromkeys(_BUDGET))
    values = {**vars(args), **earlier, **given}
    values["corpus"] = [Path(path) for path in values["corpus"]]
    values["coverage"] = values["coverage"] and Path(values["coverage"])
    return Namespace(**values)
