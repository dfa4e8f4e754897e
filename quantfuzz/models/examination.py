"""Chooses which layers of a model each conversion returns, and combines their verdicts.

The *sharp* trial returns every layer that it can. The *given* one is the model as the user has it.
"""

from collections.abc import Callable
from dataclasses import replace

from quantfuzz.checking.judging import verdict_of
from quantfuzz.core.verdict import OF_THE_CONVERTER, VALUES, Verdict
from quantfuzz.models.books import Suspect, last_few
from quantfuzz.models.result import Result
from quantfuzz.models.survey import Survey
from quantfuzz.models.trial import Trial
from quantfuzz.models.trials import BrokenStep, Runner, Trials
from quantfuzz.oracle.account import Judgement

_STRIDES = (2, 3)  # with every fourth tensor returned, too little is pinned
_ONLY_AS_GIVEN = (
    "Only the model as given fails. It is right with every layer returned, so the fault needs"
    " layers to be fused or to share memory."
)


class Examination:
    def __init__(self, survey: Survey, run: Runner) -> None:
        self._survey, self._trials = survey, Trials(survey, run)
        self._notes = [survey.remark] if survey.remark else []

    def result(self) -> Result:
        try:
            result = self._examine()
        except BrokenStep as broken:
            result = Result(self._survey.layers, broken.args[0])
        return replace(
            result, notes=self._notes, conversions=len(self._trials.done) + self._trials.probes
        )

    def _examine(self) -> Result:
        sharp = self._trials.of(self._survey.inner)
        given = self._trials.of((), known=sharp if sharp.accounts else None)
        if not sharp.accounts:
            if not given.accounts:
                return self._result(given)
            sharp = self._with_fewer(sharp.verdict) or given
        self._notes += filter(None, [given.remark])
        sharp = self._sharpened(sharp)
        if given.digests == sharp.digests and given.accounts:
            if sharp.kept:
                self._notes.append("Converted as given, the model gives the very same outputs.")
            return self._result(sharp)
        if sharp.verdict.name == "mismatch":
            self._notes.append(f"As given, the model {_compared(given)}.")
            return self._result(sharp)
        if given.accounts:
            return self._narrowed(sharp, given)
        if given.verdict.name in OF_THE_CONVERTER:
            return self._located(sharp, given, lambda x: x.verdict.name == given.verdict.name)
        return self._result(given, sharp)

    def _result(self, decisive: Trial, sharp: Trial | None = None) -> Result:
        """The table is that of the sharp trial, with the wrong layers of the decisive one."""
        verdict, suspects = decisive.verdict, [*decisive.suspects]
        if verdict.is_finding and verdict.name not in (x.verdict.name for x in suspects):
            suspects.insert(0, Suspect(None, verdict))
        wrong = {at: account for at, account in decisive.accounts.items() if account.mismatch}
        accounts = {**(sharp or decisive).accounts, **wrong}
        return Result(self._survey.layers, verdict, accounts, suspects)

    def _sharpened(self, sharp: Trial) -> Trial:
        """With what sparse inputs show of the linear layers on which dense ones show too little."""
        layers, accounts = self._survey.layers, dict(sharp.accounts)
        weak = [at for at, x in accounts.items() if layers[at].is_half or not x.is_conclusive]
        weak = [at for at in weak if layers[at].probe and not accounts[at].mismatch]
        if not (weak and sharp.kept == self._survey.inner and (alone := self._trials.probed(weak))):
            return sharp
        if not alone.accounts:
            cause = str(alone.verdict).partition("\n")[0]
            self._notes.append(f"The converter does not take the linear layers alone ({cause}).")
            return sharp
        self._notes.append(
            f"{len(alone.accounts)} linear layers were also run alone, on sparse inputs."
        )
        for at, x in alone.accounts.items():
            accounts[at] = replace(
                accounts[at], vouched=x.is_conclusive, mismatch=x.mismatch, outside=x.outside
            )
        found = (x for x in alone.suspects if x.verdict.name == "mismatch")
        suspects = sorted([*sharp.suspects, *found], key=lambda x: (x.verdict.name, x.layer))
        verdict = sharp.verdict
        if suspects and suspects[0].verdict.name == "mismatch":
            first = suspects[0].verdict
            verdict = replace(
                verdict,
                name=first.name,
                explanation=first.explanation,
                stage=first.stage,
                symptom=first.symptom,
            )
        elif verdict.name == "inconclusive" and len(set(sharp.digests)) > 1:
            fresh = verdict_of(Judgement(accounts, gaps=sharp.gaps), str, self._survey.where)
            verdict = replace(verdict, name=fresh.name, explanation=fresh.explanation)
        return replace(sharp, verdict=verdict, accounts=accounts, suspects=tuple(suspects))

    def _with_fewer(self, refusal: Verdict) -> Trial | None:
        """The user's model has no such outputs, so failing on them is no finding."""
        cause = str(refusal).partition("\n")[0]
        self._notes.append(
            f"The converter takes the model as given, but not with every layer returned ({cause})."
        )
        halves = self._trials.thinned(self._survey.inner, _STRIDES[:1])
        return None if refusal.name == "timeout" else next((x for x in halves if x.accounts), None)

    def _narrowed(self, sharp: Trial, given: Trial) -> Result:
        """The model as given has other outputs than with its layers returned."""
        trials = self._trials
        if given.verdict.name == "pass":
            return self._accepted(sharp, given)
        thinned = []
        for thinner in trials.thinned(sharp.kept, _STRIDES):
            if thinner.kept and thinner.accounts and thinner.verdict.name == "mismatch":
                return self._located(sharp, thinner)
            # One that crashed, or proved nothing, does not vouch for the layers that it hid.
            thinned += [thinner] * (bool(thinner.kept) and thinner.verdict.name == "pass")
        if given.verdict.name == "mismatch":
            return self._located(sharp, given, lambda x: x.verdict.name == "mismatch")
        # A deep model's last tensor allows almost anything. All that is left is its distance.
        if (distance := trials.distance(given)) > (limit := trials.limit(sharp, given)):
            text = f"the outputs are {distance:.3g} steps from PyTorch's, as a root mean square,"
            text += f" and rounding explains at most {limit:.3g}"
            far = replace(given, verdict=Verdict("mismatch", text, "run", VALUES))
            return self._located(sharp, far, lambda x: trials.distance(x) > limit)
        if all(thinner.digests == sharp.digests for thinner in thinned):
            other = trials.fewest_hidden(
                sharp.kept, lambda x: bool(x.accounts) and x.digests != sharp.digests
            )
            if other.verdict.name == "mismatch":
                return self._located(sharp, other)
            if other.verdict.name != "pass" and sharp.verdict.name == "pass":
                text = "every layer is right when all are returned, but as given the model"
                text += f" {_compared(given)}, and too little is pinned there to judge them"
                verdict = replace(sharp.verdict, name="inconclusive", explanation=text)
                return self._result(replace(sharp, verdict=verdict))
        return self._accepted(sharp, given)

    def _accepted(self, sharp: Trial, given: Trial) -> Result:
        self._notes.append(
            f"As given, the model {_compared(given)}. It stays inside its envelope with fewer"
            " layers returned, so this is put down to rounding in fused layers."
        )
        verdict = replace(sharp.verdict, drift=given.verdict.drift)
        return self._result(replace(sharp, verdict=verdict))

    def _located(
        self, sharp: Trial, failing: Trial, shows: Callable[[Trial], bool] | None = None
    ) -> Result:
        """Name the layer that fails only when some before it are not returned."""
        if shows and failing.verdict.name != "timeout":  # each try would take the whole limit
            narrow = self._trials.fewest_hidden(sharp.kept, shows)
            is_shown = narrow.verdict.is_finding
            failing = narrow if is_shown else replace(narrow, verdict=failing.verdict)
        wrong = (x for x in failing.suspects if x.verdict.name == "mismatch")
        suspect = next(wrong, None) or self._reader(sharp, failing)
        verdict = replace(
            suspect.verdict,
            explanation=f"{suspect.verdict.explanation}\n{_ONLY_AS_GIVEN}",
            checked_elements=sharp.verdict.checked_elements,
            pinned_elements=sharp.verdict.pinned_elements,
            drift=self._trials.of(()).verdict.drift,
            target=sharp.verdict.target,
        )
        suspects = (replace(suspect, verdict=verdict), *sharp.suspects)
        accounts = {at: x for at, x in failing.accounts.items() if at == suspect.layer}
        return self._result(Trial(failing.kept, verdict, accounts, (), suspects), sharp)

    def _reader(self, sharp: Trial, failing: Trial) -> Suspect:
        """The first returned layer after those that have to be hidden."""
        last, layers = max(set(sharp.kept) - set(failing.kept)), self._survey.layers
        later = [at for at in sharp.accounts if at > last]
        at = next((at for at in later if last in layers[at].sources), next(iter(later), None))
        if at is None:
            return Suspect(None, failing.verdict)
        names = last_few(self._survey.hidden_behind(at, failing.kept))
        text = f"layer {layers[at].name} ({layers[at].op}) fails, or one before it that is not"
        text += f" returned: {names}\n{failing.verdict.explanation}"
        verdict = replace(failing.verdict, explanation=text)
        return Suspect(at, verdict, self._trials.cut(failing.kept, at))


def _compared(given: Trial) -> str:
    if not given.accounts:
        return f"ends in {given.verdict}".partition("\n")[0]
    return f"gives other outputs, up to {given.verdict.drift:.3g} steps from PyTorch's"
