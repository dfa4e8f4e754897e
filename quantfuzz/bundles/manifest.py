"""A bundle's bundle.json, which lists its cases. docs/runners.md describes the folder."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from numpy.typing import NDArray
from pydantic import Field, StrictBool, StrictInt, StrictStr

from quantfuzz.bundles.run import CASE, CASES, FORMAT, MANIFEST
from quantfuzz.core import migrations
from quantfuzz.core.errors import SetupError
from quantfuzz.core.verdict import Name
from quantfuzz.findings.folder import CASE_FILE
from quantfuzz.generators import jsonfile
from quantfuzz.generators.case import Case
from quantfuzz.generators.graph import Frozen


class BundledCase(Frozen):
    name: Annotated[StrictStr, Field(pattern=r"^[0-9]{1,15}$")]  # its index, and its folder
    verdict: Name  # when it was built
    digest: StrictStr | None = None  # of the files that run.py reads, if it was built
    reference: StrictStr | None = None  # the fingerprint of PyTorch's outputs
    fell_back: tuple[StrictStr, ...] = ()  # in converting it
    reads_onnx: StrictBool = False
    is_translated: StrictBool = False  # The convert half translates its outputs into the model's.

    def folder(self, bundle: Path) -> Path:
        return bundle / CASES / self.name

    def case(self, bundle: Path) -> Case:
        plain = self.folder(bundle) / CASE_FILE  # Format 1 did not compress it.
        return Case.load(plain if plain.exists() else plain.with_name(CASE))


class Manifest(Frozen):
    converter: StrictStr
    options: Mapping[StrictStr, StrictStr]
    target: StrictStr
    seed: StrictInt
    timeout: float = Field(gt=0)
    memory: StrictInt = Field(gt=0)
    needs: Mapping[StrictStr, StrictStr]  # what the other machine must have
    packages: tuple[StrictStr, ...]
    cases: tuple[BundledCase, ...] = ()

    @staticmethod
    def load(bundle: Path) -> "Manifest":
        if not (bundle / MANIFEST).is_file():
            raise SetupError(f"{bundle} has no {MANIFEST}; give a folder from quantfuzz bundle")
        return jsonfile.read(bundle / MANIFEST, Manifest, FORMAT, migrations.bundle)

    def save(self, bundle: Path) -> None:
        jsonfile.write(
            bundle / MANIFEST, self.model_dump(mode="json", exclude_defaults=True), FORMAT
        )


def fingerprint(samples: Sequence[Sequence[NDArray[Any]]]) -> str:
    """Observers can choose other scales on another CPU or torch, and that is another model."""
    return hashlib.sha256(b"".join(x.tobytes() for xs in samples for x in xs)).hexdigest()
