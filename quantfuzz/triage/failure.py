"""A case with its failing verdict."""

from dataclasses import dataclass

from quantfuzz.generators.case import Case
from quantfuzz.verdict import OF_THE_CONVERTER, Verdict


@dataclass(frozen=True)
class Failure:
    case: Case
    verdict: Verdict

    @property
    def needs_converter(self) -> bool:
        """PyTorch can also fail when a converter asks for the model in another form."""
        own_stages = ("quantize", "reference", *self.case.roundtrips)
        return self.verdict.name in OF_THE_CONVERTER or self.verdict.stage not in own_stages
