"""Chooses which layers of a model each conversion returns, and combines their verdicts.

One conversion returns every layer that it can, and is called *layered* here. The *given* one has
only the model's own outputs, and is what the user deploys.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from quantfuzz.checking.judging import verdict_of
from quantfuzz.core.verdict import OF_THE_CONVERTER, VALUES, Verdict
from quantfuzz.models import sizes
from quantfuzz.models.books import Suspect
from quantfuzz.models.outputs import OutputTest
from quantfuzz.models.result import Result
from quantfuzz.models.running import Bench
from quantfuzz.models.shipped import finding_layers
from quantfuzz.models.subject import Subject
from quantfuzz.models.survey import Survey, survey
from quantfuzz.models.trial import Trial
from quantfuzz.models.trials import BrokenStep, Runner, Trials
from quantfuzz.oracle.account import Judgement, first_few
from quantfuzz.oracle.naming import REFERENCE, size

_STRIDES = (2, 3)  # with every fourth tensor returned, too little is pinned
_ONLY_AS_GIVEN = (
    "This does not show with every layer returned, so the fault needs layers to be fused or to"
    " share memory."
)
_NEVER_RAN = "the model did not run with only its own outputs, as it would be deployed"


def examine(subject: Subject, run: Runner) -> Result:
    """Examine the model, and again at other sizes if its shapes are dynamic."""

    def examined(run: Runner) -> Result:
        found = surveyed(run)
        return (
            Result(None, found) if isinstance(found, Verdict) else Examination(found, run).result()
        )

    result = examined(run)
    is_converted = result.survey and result.accounts and not result.survey.shipped
    for shapes in sizes.others(subject) if is_converted else ():
        label = f"with inputs of shape {', '.join(map(str, shapes))}"
        other = examined(partial(_run_resized, run, shapes, label))
        result = result.joined(other, label)
    return result


def surveyed(run: Runner) -> Survey | Verdict:
    """Find the model's layers, and then those that the user's file or dump has."""
    found: Survey | Verdict = run("finding the model's layers", _survey)
    if isinstance(found, Verdict) or not found.shipped or found.shipped.taps:
        return found
    title = f"finding the layers in {found.shipped.source.path}"
    if isinstance(tapped := run(title, partial(finding_layers.with_taps, found)), Survey):
        return replace(tapped, remark=finding_layers.remark(tapped) or tapped.remark)
    if tapped.name == "harness-error":
        return tapped  # type: ignore[no-any-return]
    cause = str(tapped).partition("\n")[0]
    return replace(found, remark=f"Its inner tensors cannot be returned ({cause}).")


def _survey(bench: Bench) -> Survey:
    return finding_layers.opened(survey(bench.subject), bench)


def _run_resized(run: Runner, shapes: sizes.Shapes, label: str, title: str, work: Any) -> Any:
    return run(f"{title}, {label}", partial(_resized, shapes, work))


def _resized(shapes: sizes.Shapes, work: Callable[[Bench], Any], bench: Bench) -> Any:
    return work(replace(bench, subject=sizes.resized(bench.subject, shapes)))


class Examination:
    def __init__(self, survey: Survey, run: Runner) -> None:
        self._survey, self._trials = survey, Trials(survey, run)
        self._notes = [survey.remark] if survey.remark else []

    def result(self) -> Result:
        try:
            result = self._examine()
        except BrokenStep as broken:
            result = Result(self._survey, broken.args[0])
        conversions = len(self._trials.done) + self._trials.probes
        ran = (
            x for _, x in sorted(self._trials.done.items(), key=lambda x: len(x[0])) if x.accounts
        )
        return replace(result, notes=self._notes, conversions=conversions, deployed=next(ran, None))

    def _examine(self) -> Result:
        layered = self._trials.of(self._survey.inner)
        given = self._trials.of((), known=layered if layered.accounts else None)
        self._notes += given.remarks
        if not (layered.accounts or given.accounts):
            return self._result(given)
        if not layered.accounts:
            layered = self._with_fewer(layered.verdict) or given
        layered = self._with_sparse_inputs(layered)
        if not given.accounts and given.verdict.name in OF_THE_CONVERTER:
            failing = self._narrowed(layered, given, lambda x: x.verdict.is_like(given.verdict))
            return replace(self._with_failure(layered, failing), doubt=_NEVER_RAN)
        if not given.accounts:  # it was declined, or only compiled
            result = self._result(layered)
            is_wrong = layered.verdict.name == "mismatch"
            return replace(
                result, verdict=(layered if is_wrong else given).verdict, doubt=_NEVER_RAN
            )
        is_same = given.has_the_outputs_of(layered)
        shows_no_layer = not layered.kept and self._has_fewer(layered)
        passes_unseen = shows_no_layer and layered.verdict.name == "pass"
        if is_same and not (passes_unseen or self._is_loose(layered)):
            if layered.kept and not (
                self._survey.shipped and self._survey.shipped.source.is_recorded
            ):
                self._notes.append("Without its layers returned, it gives the very same outputs.")
            return self._result(layered)
        return self._with_outputs_judged(layered, given)

    def _result(self, trial: Trial) -> Result:
        verdict, suspects = trial.verdict, [*trial.suspects]
        if verdict.is_finding and verdict.name not in (x.verdict.name for x in suspects):
            suspects.insert(0, self._trials.with_cuts(Suspect(None, verdict), trial.kept))
        doubts = Judgement(trial.accounts, gaps=trial.gaps).doubts(self._survey.where)
        if len(trial.accounts) < len(trial.kept) or any(
            x.mismatch and not x.evidence.checked for x in trial.accounts.values()
        ):
            doubts.append("the layers from the first misshapen one on could not be judged")
        doubt = "; ".join(doubts) if verdict.name == "mismatch" else ""
        return Result(self._survey, verdict, trial.accounts, suspects, doubt)

    def _with_sparse_inputs(self, layered: Trial) -> Trial:
        """With what sparse inputs show of the linear layers on which dense ones show too little."""
        layers, accounts = self._survey.layers, dict(layered.accounts)
        weak = [at for at, x in accounts.items() if layers[at].is_half or not x.is_conclusive]
        weak = [at for at in weak if layers[at].probe and not accounts[at].mismatch]
        if not (
            weak and layered.kept == self._survey.inner and (alone := self._trials.probed(weak))
        ):
            return layered
        if not alone.accounts:
            cause = str(alone.verdict).partition("\n")[0]
            self._notes.append(f"The converter does not take the linear layers alone ({cause}).")
            return layered
        self._notes.append(
            f"{len(alone.accounts)} linear layers were also run alone, on sparse inputs."
        )
        for at, x in alone.accounts.items():
            accounts[at] = replace(
                accounts[at], vouched=x.is_conclusive, mismatch=x.mismatch, outside=x.outside
            )
        found = (x for x in alone.suspects if x.verdict.name == "mismatch")
        suspects = sorted([*layered.suspects, *found], key=lambda x: (x.verdict.name, x.layer))
        verdict = layered.verdict
        if suspects and suspects[0].verdict.name == "mismatch":
            first = suspects[0].verdict
            verdict = replace(
                verdict,
                name=first.name,
                explanation=first.explanation,
                stage=first.stage,
                symptom=first.symptom,
            )
        elif verdict.name == "inconclusive":
            fresh = verdict_of(Judgement(accounts, gaps=layered.gaps), str, self._survey.where)
            verdict = replace(verdict, name=fresh.name, explanation=fresh.explanation)
        return replace(layered, verdict=verdict, accounts=accounts, suspects=tuple(suspects))

    def _with_fewer(self, refusal: Verdict) -> Trial | None:
        """The user's model has no such outputs, so failing on them is no finding."""
        cause = str(refusal).partition("\n")[0]
        self._notes.append(
            f"The converter takes the model as given, but not with every layer returned ({cause})."
        )
        halves = self._trials.thinned(self._survey.inner, _STRIDES[:1])
        return None if refusal.name == "timeout" else next((x for x in halves if x.accounts), None)

    def _has_fewer(self, layered: Trial) -> bool:
        """Whether some of the model's layers are not returned."""
        survey = self._survey
        return len(survey.places(layered.kept)) < len(survey.layers) or bool(survey.remark)

    def _is_loose(self, layered: Trial) -> bool:
        """Whether it proves nothing only because too few of the model's layers are returned."""
        is_loose = any(account.evidence.is_loose for account in layered.accounts.values())
        return self._has_fewer(layered) and is_loose and layered.verdict.name == "inconclusive"

    def _with_outputs_judged(self, layered: Trial, given: Trial) -> Result:
        """Test the model's own outputs, for which the layers do not vouch."""
        # A layer that is wrong anyway stays returned, so that it hides no fault in a fusion.
        wrong = {at for at, account in layered.accounts.items() if account.mismatch}
        if failing := self._wrong_when_fused(layered, given, wrong):
            return self._with_failure(layered, failing)
        accounts = layered.accounts.values()
        if layered.gaps or any(x.unruled or x.unexplained for x in accounts):
            return self._result(layered)  # nothing can be simulated, and it is no pass anyway
        vouches = bool(layered.kept) and not self._is_loose(layered)
        test = OutputTest(self._survey, self._trials.drifts(False), layered if vouches else None)
        if test.excess(given) and any(layer.is_half for layer in self._survey.layers):
            test = replace(test, drifts=self._trials.drifts(half_arithmetic=True))
        if excess := test.excess(given):
            far = replace(given, verdict=Verdict("mismatch", excess, "run", VALUES), suspects=())
            if not vouches and test.excess(layered):
                return self._with_loose_layers(layered, far.verdict)
            failing = self._narrowed(layered, far, lambda x: bool(x.accounts and test.excess(x)))
            return self._with_failure(layered, failing)
        far_off = f"{size(given.verdict.drift, self._survey.parts)} from {REFERENCE.get()}"
        text = f"The model's own outputs are up to {far_off}, which rounding in fused layers"
        text += f" explains. In them, {test.power}."
        verdict = replace(layered.verdict, drift=given.verdict.drift)
        if test.is_blind and given.verdict.name != "pass":
            text = f"rounding alone can move the model's own outputs so far that {test.power}"
            verdict = (
                verdict
                if verdict.is_finding
                else replace(verdict, name="inconclusive", explanation=text)
            )
            return replace(self._result(replace(layered, verdict=verdict)), doubt=text)
        if self._is_loose(layered):
            verdict = replace(verdict, name="pass", explanation="judged by its outputs alone")
        self._notes.append(text)
        return self._result(replace(layered, verdict=verdict))

    def _with_loose_layers(self, layered: Trial, far: Verdict) -> Result:
        """The outputs are wrong, and too few layers are returned to say in which."""
        loose = [at for at, x in layered.accounts.items() if x.evidence.is_loose]
        hidden = [name for at in loose for name in self._survey.hidden_behind(at, layered.kept)]
        where = f"\nThe fault is in a layer that is not returned: {first_few(hidden)}" * bool(
            hidden
        )
        verdict = replace(layered.verdict, name=far.name, explanation=far.explanation + where)
        verdict = replace(verdict, stage=far.stage, symptom=far.symptom)
        suspects = (Suspect(None, verdict), *layered.suspects)
        return Result(self._survey, verdict, layered.accounts, suspects)

    def _wrong_when_fused(self, layered: Trial, given: Trial, wrong: set[int]) -> Trial | None:
        """Find a conversion with fewer layers returned in which a further layer is wrong."""

        def further(trial: Trial) -> Trial | None:
            found = [
                x for x in trial.suspects if x.verdict.name == "mismatch" and x.layer not in wrong
            ]
            return replace(trial, suspects=tuple(found)) if found else None

        if given.verdict.name == "pass" or given.has_the_outputs_of(layered):
            return None
        thinned = []
        for trial in self._trials.thinned(layered.kept, _STRIDES, always=wrong):
            if trial.kept and (failing := further(trial)):
                return failing
            thinned += [trial] * bool(trial.kept and trial.accounts)
        if wrong:
            return None
        if given.verdict.name == "mismatch":
            return self._narrowed(layered, given, lambda x: x.verdict.name == "mismatch")
        if all(trial.has_the_outputs_of(layered) for trial in thinned):
            return further(
                self._trials.fewest_hidden(
                    layered.kept, lambda x: bool(x.accounts) and not x.has_the_outputs_of(layered)
                )
            )
        return None

    def _narrowed(self, layered: Trial, failing: Trial, shows: Callable[[Trial], bool]) -> Trial:
        """Return as many layers as still show the failure, and name the one after the others."""
        # With a hang, each try would take the whole time limit.
        if failing.verdict.name != "timeout" and layered.kept:
            narrow = self._trials.fewest_hidden(layered.kept, shows)
            is_named = narrow.verdict.is_finding and layered.verdict.name != "mismatch"
            failing = narrow if is_named else replace(narrow, verdict=failing.verdict, suspects=())
        if any(suspect.verdict.name == "mismatch" for suspect in failing.suspects):
            return failing
        last, layers = max(set(layered.kept) - set(failing.kept), default=-1), self._survey.layers
        later = [at for at in layered.accounts if at > last]
        at = next((at for at in later if last in layers[at].sources), next(iter(later), None))
        suspect = Suspect(at, failing.verdict)
        if at is not None:
            names = first_few(self._survey.hidden_behind(at, failing.kept))
            text = f"layer {layers[at].name} ({layers[at].op}) fails, or one before it that is not"
            text += f" returned: {names}\n{failing.verdict.explanation}"
            suspect = Suspect(at, replace(failing.verdict, explanation=text))
        return replace(failing, suspects=(self._trials.with_cuts(suspect, failing.kept),))

    def _with_failure(self, layered: Trial, failing: Trial) -> Result:
        """Add the failures that need some layers not to be returned to the layered result."""
        result, accounts, suspects = self._result(layered), dict(layered.accounts), list[Suspect]()
        for suspect in (x for x in failing.suspects if x.verdict.name in OF_THE_CONVERTER):
            text = suspect.verdict.explanation + f"\n{_ONLY_AS_GIVEN}" * bool(layered.kept)
            suspects.append(replace(suspect, verdict=replace(suspect.verdict, explanation=text)))
            accounts |= {
                k: x for k, x in failing.accounts.items() if k == suspect.layer and x.mismatch
            }
        verdict = replace(
            suspects[0].verdict,
            checked_elements=layered.verdict.checked_elements,
            pinned_elements=layered.verdict.pinned_elements,
            drift=self._trials.of(()).verdict.drift,
            target=layered.verdict.target,
        )
        doubt = (
            result.doubt if layered.verdict.name != "inconclusive" else layered.verdict.explanation
        )
        suspects += result.suspects
        return replace(result, verdict=verdict, accounts=accounts, suspects=suspects, doubt=doubt)
