"""The built-in systems under test. Each module here declares one, as `BACKEND`.

A module imports its packages only inside its functions, so finding them all is quick. Reproducers
print those functions, which therefore import what they need of quantfuzz by name, and only from
this package and `core.targets`.
"""

import importlib
import pkgutil
from functools import cache

from quantfuzz.core.backend import BuiltIn


@cache
def built_in() -> dict[str, BuiltIn]:
    names = [item.name for item in pkgutil.iter_modules(__path__) if item.name[0] != "_"]
    found = [importlib.import_module(f"{__name__}.{name}").BACKEND for name in names]
    return {x.name: x for x in sorted(found, key=lambda x: x.default_for != "model")}


def default(source: str = "model") -> str:
    """The one to use on a model, or on an "onnx" file, if the user names none."""
    return next(name for name, backend in built_in().items() if backend.default_for == source)
