"""The verdict on a user's model after all its conversions, with a row for each layer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from quantfuzz.core.verdict import Verdict
from quantfuzz.models.books import Suspect
from quantfuzz.models.layering import Layer
from quantfuzz.models.outcome import UNCHECKED, Row
from quantfuzz.oracle.account import Account


@dataclass(frozen=True)
class Result:
    layers: Sequence[Layer]
    verdict: Verdict  # on the converter
    accounts: Mapping[int, Account] = field(default_factory=dict)
    suspects: Sequence[Suspect] = ()
    notes: Sequence[str] = ()
    conversions: int = 0

    def rows(self) -> list[Row]:
        return [self._row(at, layer) for at, layer in enumerate(self.layers)]

    def _row(self, at: int, layer: Layer) -> Row:
        account = self.accounts.get(at, Account())
        count = account.evidence.checked
        blamed = [suspect.verdict.name for suspect in self.suspects if suspect.layer == at]
        verdicts = {
            "mismatch": account.mismatch or "mismatch" in blamed,
            "crash": "crash" in blamed,
            "reference-bug": account.reference_bug,
            "pass": account.is_conclusive,
            "inconclusive": count,
        }
        return Row(
            layer.name,
            layer.op,
            next((name for name, holds in verdicts.items() if holds), UNCHECKED),
            count,
            round(account.evidence.pinned / max(count, 1), 6),
            round(account.differing / max(count, 1), 9),
            round(account.largest_difference, 3),
            account.outside,
            tuple(sorted(account.unruled)),
            tuple(account.allowances),
        )
