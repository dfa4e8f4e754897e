"""A bundle's bundle.json, which lists its cases. docs/cuda.md describes the folder."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from numpy.typing import NDArray
from pydantic import Field, StrictInt, StrictStr, field_validator

from quantfuzz.backends import built_in
from quantfuzz.bundles.run import CASES, FORMAT, MANIFEST
from quantfuzz.core import migrations
from quantfuzz.core.errors import SetupError
from quantfuzz.core.verdict import Name
from quantfuzz.findings.folder import CASE_FILE
from quantfuzz.generators import jsonfile
from quantfuzz.generators.case import Case
from quantfuzz.generators.graph import Frozen

CONVERTERS = tuple(name for name, backend in built_in().items() if backend.runtime)


class BundledCase(Frozen):
    name: Annotated[StrictStr, Field(pattern=r"^[0-9]{1,15}$")]  # its index, and its folder
    verdict: Name  # when it was built
    digest: StrictStr | None = None  # of the files that run.py reads, if it was built
    reference: StrictStr | None = None  # the fingerprint of PyTorch's outputs

    def folder(self, bundle: Path) -> Path:
        return bundle / CASES / self.name

    def case(self, bundle: Path) -> Case:
        return Case.load(self.folder(bundle) / CASE_FILE)


class Manifest(Frozen):
    converter: StrictStr
    options: Mapping[StrictStr, StrictStr]
    target: StrictStr
    seed: StrictInt
    timeout: float = Field(gt=0)
    memory: StrictInt = Field(gt=0)
    # What the other machine must have, from the backend's `bundle_host`.
    tvm: StrictStr
    machine: StrictStr
    device: StrictStr
    cases: tuple[BundledCase, ...] = ()

    @field_validator("converter")
    @classmethod
    def _is_built_in(cls, name: str) -> str:
        """Any other would be code to run, chosen by a file."""
        if name not in CONVERTERS:
            raise ValueError(f"expected one of {', '.join(CONVERTERS)}")
        return name

    @staticmethod
    def load(bundle: Path) -> "Manifest":
        if not (bundle / MANIFEST).is_file():
            raise SetupError(f"{bundle} has no {MANIFEST}; give a folder from quantfuzz bundle")
        manifest = jsonfile.read(bundle / MANIFEST, Manifest, FORMAT)
        return manifest.replace(options=migrations.options(manifest.options))

    def save(self, bundle: Path) -> None:
        jsonfile.write(bundle / MANIFEST, self.model_dump(mode="json", exclude_none=True), FORMAT)


def fingerprint(samples: Sequence[Sequence[NDArray[Any]]]) -> str:
    """Observers can choose other scales on another CPU or torch, and that is another model."""
    return hashlib.sha256(b"".join(x.tobytes() for xs in samples for x in xs)).hexdigest()
