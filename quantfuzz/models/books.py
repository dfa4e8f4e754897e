"""Adds up the oracle's accounts of a model's layers over all inputs, and names wrong layers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from quantfuzz.checking import explain
from quantfuzz.checking.judging import verdict_of, violated
from quantfuzz.core.verdict import Name, Verdict
from quantfuzz.generators.case import Case
from quantfuzz.models.survey import Survey
from quantfuzz.oracle.account import Account, Judgement
from quantfuzz.oracle.violation import Violation

_MOST_NAMES = 4
_MOST_CUTS = 3  # of different ops; each takes up to a minute to reduce
_IGNORES_INPUT = (
    "the model gives the same outputs on every input, so they prove nothing; load its weights, or"
    " run a few batches in training mode to warm up its batch norms, before you quantize it"
)

Kept = tuple[int, ...]  # the layers that are returned after the model's own outputs
Cut = Case | str  # a layer as a case, or why it cannot be one


@dataclass(frozen=True)
class Suspect:
    layer: int | None
    verdict: Verdict
    cut: Cut | None = None
    wider: Cut | None = None  # with the layers around it


class Books:
    def __init__(self, survey: Survey, kept: Kept, places: Mapping[int, int]) -> None:
        """`places` says which output each returned layer is."""
        self._survey, self._kept = survey, kept
        self._layer_at = {place: layer for layer, place in places.items()}
        self.judgement = Judgement()
        self.references: set[bytes] = set()  # of PyTorch's outputs, one for each that differs
        self._suspects: dict[Name, dict[int, Suspect]] = {"mismatch": {}, "reference-bug": {}}

    @property
    def accounts(self) -> dict[int, Account]:
        """By layer."""
        return {self._layer_at[place]: x for place, x in self.judgement.accounts.items()}

    @property
    def suspects(self) -> tuple[Suspect, ...]:
        """The first wrong layer of each op, in the converter and then in PyTorch."""
        return tuple(found[at] for found in self._suspects.values() for at in sorted(found))

    def add(self, judgement: Judgement, cut: Callable[[int, Name], tuple[Cut, Cut]]) -> None:
        accounts, layers = {}, self._survey.layers
        for place, account in judgement.accounts.items():
            # Bounds are as large as the tensor.
            ours, theirs = (
                x and replace(x, bounds=None, output=place)
                for x in (account.mismatch, account.reference_bug)
            )
            accounts[place] = replace(account, mismatch=ours, reference_bug=theirs)
            for name, violation in zip(list(self._suspects), (ours, theirs), strict=True):
                found, layer = self._suspects[name], self._layer_at[place]
                firsts = {layers[at].op: at for at in sorted({*found, layer}, reverse=True)}
                chosen = sorted(firsts.values())[:_MOST_CUTS]
                if violation and layer in chosen and layer not in found:
                    verdict = violated(name, violation, self._describe(violation, name))
                    found[layer] = Suspect(layer, verdict, *cut(place, name))
                    self._suspects[name] = {at: found[at] for at in chosen}
        self.judgement += replace(judgement, accounts=accounts)

    def verdict(self) -> Verdict:
        verdict = verdict_of(self.judgement, self._describe, self._name)
        if verdict.name != "mismatch" and len(self.references) == 1:
            return replace(verdict, name="inconclusive", explanation=_IGNORES_INPUT)
        return verdict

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
