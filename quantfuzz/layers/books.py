"""Adds up what each group of inputs shows about each layer, and comes to a verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from quantfuzz import explain
from quantfuzz.generators.case import Case
from quantfuzz.layers.survey import Survey
from quantfuzz.oracle.audit import Account
from quantfuzz.oracle.evidence import MIN_LIVE_SHARE
from quantfuzz.oracle.judge import Judgement
from quantfuzz.oracle.violation import Violation
from quantfuzz.verdict import ONE_STEP, Name, Verdict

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


class Books:
    def __init__(self, survey: Survey, kept: Kept) -> None:
        self._survey, self._kept, self._layers = survey, kept, survey.layers
        self.accounts: dict[int, Account] = {}
        self.references: set[bytes] = set()  # of PyTorch's outputs, one for each that differs
        self.doubts: list[str] = []
        self._suspects: dict[Name, dict[int, Suspect]] = {"mismatch": {}, "reference-bug": {}}

    @property
    def suspects(self) -> tuple[Suspect, ...]:
        """The first wrong layer of each op, in the converter and then in PyTorch."""
        return tuple(found[at] for found in self._suspects.values() for at in sorted(found))

    def add(self, layer: int, account: Account, cut: Callable[[Name], Cut]) -> None:
        faults = dict(zip(self._suspects, (account.mismatch, account.reference_bug), strict=True))
        for name, violation in faults.items():
            found = self._suspects[name]
            firsts = {self._layers[at].op: at for at in sorted({*found, layer}, reverse=True)}
            chosen = sorted(firsts.values())[:_MOST_CUTS]
            if violation and layer in chosen and layer not in found:
                found[layer] = Suspect(layer, self._blame(name, layer, violation), cut(name))
                self._suspects[name] = {at: found[at] for at in chosen}
        # Bounds are as large as the tensor.
        ours, theirs = (x and replace(x, bounds=None) for x in faults.values())
        account = replace(account, mismatch=ours, reference_bug=theirs)
        self.accounts[layer] = self.accounts.get(layer, Account()) + account

    def _blame(self, name: Name, at: int, violation: Violation) -> Verdict:
        layer, is_ours = self._layers[at], name == "mismatch"
        head = f"layer {layer.name} ({layer.op}) is wrong{' in PyTorch itself' * (not is_ours)}"
        if is_ours and (hidden := self._survey.hidden_behind(at, self._kept)):
            head += f", or one before it that is not returned: {last_few(hidden)}"
        return Verdict(
            name,
            f"{head}\n{explain.violation(replace(violation, output=layer.output), None)}",
            "run" if is_ours else "reference",
            ONE_STEP if violation.one_step else violation.symptom,
            sample=violation.sample,
        )

    def verdict(self) -> Verdict:
        """On the converter."""
        finals = [x for at, x in self.accounts.items() if self._layers[at].is_final]
        total = sum(self.accounts.values(), Account())
        drift = max((account.largest_difference for account in finals), default=0.0)
        if wrong := self._suspects["mismatch"]:
            verdict = wrong[min(wrong)].verdict
        elif doubts := self._doubts():
            verdict = Verdict("inconclusive", "; ".join(dict.fromkeys(doubts)))
        else:
            judgement = Judgement(None, total.evidence, (), total.allowances, drift)
            verdict = Verdict("pass", explain.success(judgement))
        return replace(
            verdict,
            checked_elements=total.evidence.checked,
            pinned_elements=total.evidence.pinned,
            allowances=total.allowances,
            drift=drift,
        )

    def _doubts(self) -> list[str]:
        pairs = [(self._layers[at], account) for at, account in self.accounts.items()]
        doubts = [f"{op} in {x.name} has no rule" for x, y in pairs for op in sorted(y.unruled)]
        if self.doubts:
            return [*doubts, *self.doubts]
        if len(self.references) == 1 or not any(layer.is_final for layer, _ in pairs):
            return [*doubts, _IGNORES_INPUT]
        share = f"under {MIN_LIVE_SHARE:.0%} of the elements of"
        ruled = [(layer, account) for layer, account in pairs if not account.unruled]
        # Later layers start from such a tensor's returned value, whatever it is.
        if loose := [
            layer.name
            for layer, account in ruled
            if account.evidence.sharp < MIN_LIVE_SHARE * account.evidence.checked
        ]:
            return [*doubts, f"{share} {last_few(loose)} are pinned"]
        dead = [x.output for x, account in ruled if x.is_final and not account.proves_something]
        return [*doubts, *(f"{share} output {at} are live" for at in dead)]


def last_few(names: Sequence[str]) -> str:
    return ", ".join([*["..."] * (len(names) > _MOST_NAMES), *names[-_MOST_NAMES:]])
