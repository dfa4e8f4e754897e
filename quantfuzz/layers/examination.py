"""Decides which conversions a model needs, and what they mean together."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from quantfuzz.layers import trial
from quantfuzz.layers.outcome import UNCHECKED, Row
from quantfuzz.layers.survey import Layer, Survey
from quantfuzz.layers.trial import Bench, Kept, Suspect, Trial
from quantfuzz.oracle.audit import Account
from quantfuzz.verdict import OF_THE_CONVERTER, Verdict

# Returning every second or third tensor lets any two or three layers in a row fuse.
_STRIDES = (2, 3)
# Legal conversions of one model drift about equally far. This many times as far, and half a step
# more on average, is not rounding.
_FAR = 3

# Does a step of the check under a title. It gives a Verdict instead if the step's process died.
Runner = Callable[[str, Callable[[Bench], Any]], Any]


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
            "pass": account.proves_something and not account.unruled,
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


class Examination:
    def __init__(self, survey: Survey, run: Runner) -> None:
        self._survey, self._run, self._inner = survey, run, survey.inner
        self._trials: dict[Kept, Trial] = {}
        self._notes = [survey.remark] if survey.remark else []

    def result(self) -> Result:
        result = self._examine()
        return replace(result, notes=self._notes, conversions=len(self._trials))

    def _examine(self) -> Result:
        sharp = self._try(self._inner)
        given = self._try((), known=sharp if sharp.accounts else None)
        if broken := next((x for x in (sharp, given) if x.verdict.name == "harness-error"), None):
            return self._result(broken)
        if given.accounts and not sharp.accounts:
            sharp = self._with_fewer(sharp.verdict) or given
        if not sharp.accounts:
            return self._result(given)
        if sharp.verdict.name == "mismatch" and given.digest != sharp.digest:
            self._notes.append(f"As given, the model {self._compared(given)}.")
        if given.digest == sharp.digest or sharp.verdict.name == "mismatch":
            if sharp.kept and given.digest == sharp.digest:
                self._notes.append("Converted as given, the model gives the very same outputs.")
            return self._result(sharp)
        if not (given.accounts or given.verdict.name in OF_THE_CONVERTER):
            return self._result(given, sharp)
        return self._narrowed(sharp, given)

    def _try(self, kept: Kept, known: Trial | None = None) -> Trial:
        if kept not in self._trials:
            count = len(self._survey.layers)
            some = f"with {count - len(self._inner) + len(kept)} of {count} layers returned"
            title = f"the model {some if kept else 'as given'}"
            outcome = self._run(title, partial(trial.attempt, self._survey, kept, known))
            self._trials[kept] = outcome if isinstance(outcome, Trial) else Trial(kept, outcome)
        return self._trials[kept]

    def _result(self, decisive: Trial, sharp: Trial | None = None) -> Result:
        """The table is that of the sharpest trial, with the wrong layers of the decisive one."""
        verdict, suspects = decisive.verdict, [*decisive.suspects]
        if verdict.is_finding and verdict.name not in (x.verdict.name for x in suspects):
            suspects.insert(0, Suspect(None, verdict))
        wrong = {at: account for at, account in decisive.accounts.items() if account.mismatch}
        return Result(
            self._survey.layers, verdict, {**(sharp or decisive).accounts, **wrong}, suspects
        )

    def _with_fewer(self, refusal: Verdict) -> Trial | None:
        """The user's model has no such outputs, so failing on them is no finding."""
        cause = str(refusal).partition("\n")[0]
        self._notes.append(
            f"The converter takes the model as given, but not with every layer returned ({cause})."
        )
        halves = self._thinned(self._inner, _STRIDES[:1]) if refusal.name != "timeout" else ()
        return next((x for x in map(self._try, halves) if x.accounts), None)

    def _thinned(self, kept: Kept, strides: Sequence[int]) -> Iterator[Kept]:
        return (kept[start::stride] for stride in strides for start in range(stride))

    def _narrowed(self, sharp: Trial, given: Trial) -> Result:
        """The model as given fails, or gives other outputs than with its layers returned."""
        if given.verdict.name == "pass":
            return self._accepted(sharp, given)
        if not given.accounts:
            return self._located(sharp, given, lambda x: x.verdict.name == given.verdict.name)
        for thinner in map(self._try, self._thinned(sharp.kept, _STRIDES)):
            if thinner.verdict.name == "mismatch" and thinner.accounts and thinner.kept:
                return self._located(sharp, thinner)
        if given.verdict.name == "mismatch":
            return self._located(sharp, given, lambda x: x.verdict.name == "mismatch")
        # A deep model's last tensor allows almost anything, so all that is left is its distance.
        legal = [x for x in self._trials.values() if x.verdict.name == "pass"]
        limit = self._limit(sharp, legal, given)
        if self._distance(given) > limit:
            text = (
                f"its outputs are {self._distance(given):.3g} steps from PyTorch's, as a root mean"
                f" square; rounding explains at most {limit:.3g}"
            )
            far = replace(
                given.verdict, name="mismatch", explanation=text, stage="run", symptom="values"
            )
            return self._located(
                sharp, replace(given, verdict=far), lambda x: self._distance(x) > limit
            )
        if all(x.digest == sharp.digest for x in legal):
            differing = self._fewest_hidden(
                sharp, lambda x: bool(x.accounts) and x.digest != sharp.digest
            )
            if differing.verdict.name == "mismatch":
                return self._located(sharp, differing)
            if differing.verdict.name != "pass" and sharp.verdict.name == "pass":
                text = (
                    f"every layer is right when all are returned, but as given the model"
                    f" {self._compared(given)}, and too little is pinned there to say if rightly"
                )
                return self._result(
                    replace(
                        sharp, verdict=replace(sharp.verdict, name="inconclusive", explanation=text)
                    )
                )
        return self._accepted(sharp, given)

    def _accepted(self, sharp: Trial, given: Trial) -> Result:
        self._notes.append(
            f"As given, the model {self._compared(given)}. No conversion with fewer layers returned"
            " leaves its envelope, so this is put down to rounding in fused layers."
        )
        verdict = (
            given.verdict if given.verdict.name == "pass" != sharp.verdict.name else sharp.verdict
        )
        return self._result(replace(sharp, verdict=replace(verdict, drift=given.verdict.drift)))

    def _compared(self, given: Trial) -> str:
        if not given.accounts:
            return f"ends in {given.verdict}".partition("\n")[0]
        return f"gives other outputs, up to {given.verdict.drift:.3g} steps from PyTorch's"

    def _finals(self, one: Trial) -> Account:
        layers = self._survey.layers
        return sum((x for at, x in one.accounts.items() if layers[at].is_final), Account())

    def _distance(self, one: Trial) -> float:
        finals = self._finals(one)
        return math.sqrt(finals.squared_difference / max(finals.evidence.checked, 1))

    def _limit(self, sharp: Trial, legal: Sequence[Trial], given: Trial) -> float:
        limit = _FAR * max(map(self._distance, [sharp, *legal])) + 0.5
        if self._distance(given) <= limit:
            return limit
        work = partial(trial.legal_drift, self._survey, sharp.kept)
        squared = self._run("the drift that rounding can cause", work)
        if isinstance(squared, Verdict):
            return math.inf
        return max(limit, _FAR * math.sqrt(squared / self._finals(sharp).evidence.checked) + 0.5)

    def _fewest_hidden(self, sharp: Trial, shows: Callable[[Trial], bool]) -> Trial:
        """Bisects for a short run of layers that, when not returned, show what the whole does."""
        kept = sharp.kept

        def hiding(start: int, stop: int) -> Trial:
            return self._try(kept[:start] + kept[stop:])

        def edge(showing: int, clean: int, at: Callable[[int], Trial]) -> int:
            while abs(showing - clean) > 1:
                middle = (showing + clean) // 2
                showing, clean = (middle, clean) if shows(at(middle)) else (showing, middle)
            return showing

        stop = edge(len(kept), 0, partial(hiding, 0))
        return hiding(edge(0, stop, lambda start: hiding(start, stop)), stop)

    def _located(
        self, sharp: Trial, failing: Trial, shows: Callable[[Trial], bool] | None = None
    ) -> Result:
        """Name the layer that fails only when some before it are not returned."""
        if shows and failing.verdict.name != "timeout":  # each try would take the whole limit
            narrow = self._fewest_hidden(sharp, shows)
            failing = (
                narrow if narrow.verdict.is_finding else replace(narrow, verdict=failing.verdict)
            )
        hidden = set(sharp.kept) - set(failing.kept)
        suspect = next((x for x in failing.suspects if x.verdict.name == "mismatch"), None)
        layers = self._survey.layers
        if suspect is None:
            readers = (
                at
                for at in sharp.accounts
                if at not in hidden and max(hidden) in layers[at].sources
            )
            layer = next(readers, len(layers) - 1)
            cuts = self._run(
                "cutting out a layer", partial(trial.cuts_of, self._survey, failing.kept, [layer])
            )
            names = trial.last_few(self._survey.hidden_behind(layer, failing.kept))
            text = f"layer {layers[layer].name} ({layers[layer].op}) fails unless these before it"
            text += f" are returned: {names}"
            verdict = replace(failing.verdict, explanation=f"{text}\n{failing.verdict.explanation}")
            suspect = Suspect(layer, verdict, None if isinstance(cuts, Verdict) else cuts[layer])
        text = "Only the model as given fails. With every layer returned it is right, so the fault"
        text += " needs layers to be fused, or their memory to be shared."
        verdict = replace(suspect.verdict, explanation=f"{suspect.verdict.explanation}\n{text}")
        overall = replace(
            verdict,
            checked_elements=sharp.verdict.checked_elements,
            pinned_elements=sharp.verdict.pinned_elements,
            drift=self._trials[()].verdict.drift,
        )
        others = [x for x in sharp.suspects if x.verdict.name != "mismatch"]
        suspects = (replace(suspect, verdict=verdict), *others)
        return self._result(replace(failing, verdict=overall, suspects=suspects), sharp)
