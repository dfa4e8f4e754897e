"""Adds up the oracle's accounts of a model's layers over all inputs, and names wrong layers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from quantfuzz.checking import explain
from quantfuzz.checking.judging import verdict_of, violated
from quantfuzz.core.verdict import Name, Verdict
from quantfuzz.generators.case import Case
from quantfuzz.models.survey import Survey
from quantfuzz.oracle.account import Account, Judgement
from quantfuzz.oracle.violation import Violation

_MOST_NAMES = 4

Kept = tuple[int, ...]  # the layers that are returned after the model's own outputs
Cut = Case | str  # a layer as a case, or why it cannot be one


@dataclass(frozen=True)
class Suspect:
    """A failure of the model, which may be put down to one layer."""

    layer: int | None
    verdict: Verdict
    cuts: Callable[[], Iterable[tuple[int, Cut]]] = tuple  # layers as cases that may show it


class Books:
    def __init__(self, survey: Survey, kept: Kept, places: Mapping[int, int]) -> None:
        """`places` says which output each returned layer is."""
        self._survey, self._kept = survey, kept
        self._layer_at = {place: layer for layer, place in places.items()}
        self.judgement = Judgement()

    @property
    def accounts(self) -> dict[int, Account]:
        """By layer."""
        return {self._layer_at[place]: x for place, x in self.judgement.accounts.items()}

    @property
    def suspects(self) -> tuple[Suspect, ...]:
        """List every wrong layer: the converter's, and then PyTorch's own."""
        found: list[tuple[Name, int, Violation | None]] = []
        found += [("mismatch", at, x.mismatch) for at, x in sorted(self.accounts.items())]
        found += [("reference-bug", at, x.reference_bug) for at, x in sorted(self.accounts.items())]
        return tuple(
            Suspect(at, violated(name, violation, self._describe(violation, name)))
            for name, at, violation in found
            if violation
        )

    def add(self, judgement: Judgement) -> None:
        accounts = {}
        for place, account in judgement.accounts.items():
            ours, theirs = (  # without the bounds, which are as large as the tensor
                x and replace(x, bounds=None, output=place)
                for x in (account.mismatch, account.reference_bug)
            )
            accounts[place] = replace(account, mismatch=ours, reference_bug=theirs)
        self.judgement += replace(judgement, accounts=accounts)

    def doubt(self, reason: str) -> None:
        self.judgement += Judgement(gaps=(reason,))

    def verdict(self) -> Verdict:
        return verdict_of(self.judgement, self._describe, self._name)

    def _name(self, place: int, op: str) -> str:
        return self._survey.where(self._layer_at[place], op)

    def _describe(self, violation: Violation, name: Name = "mismatch") -> str:
        if violation.output is None:
            return violation.text
        at, is_ours = self._layer_at[violation.output], name == "mismatch"
        layer = self._survey.layers[at]
        head = f"layer {layer.name} ({layer.op}) is wrong{' in PyTorch itself' * (not is_ours)}"
        if is_ours and (hidden := self._survey.hidden_behind(at, self._kept)):
            head += f", or one before it that is not returned: {last_few(hidden)}"
        return f"{head}\n{explain.violation(replace(violation, output=layer.output), None)}"


def last_few(names: Sequence[str]) -> str:
    return ", ".join([*["..."] * (len(names) > _MOST_NAMES), *names[-_MOST_NAMES:]])
