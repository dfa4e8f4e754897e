"""Runs and remembers the conversions of one model, and bisects over the layers to return."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from quantfuzz.core.verdict import Verdict
from quantfuzz.generators.case import Case
from quantfuzz.models import probing, trial
from quantfuzz.models.books import Cut, Kept, Suspect
from quantfuzz.models.running import Bench
from quantfuzz.models.survey import Survey
from quantfuzz.models.trial import Trial
from quantfuzz.oracle.drift import Drift

_SEARCH_SECONDS = 120  # for the layer on which a converter crashes

# Does a step of the check under a title. It gives a Verdict instead if the step's process died.
Runner = Callable[[str, Callable[[Bench], Any]], Any]


class BrokenStep(Exception):
    """A step of the check failed by itself, with the verdict that is the argument."""


class Trials:
    def __init__(self, survey: Survey, run: Runner) -> None:
        self._survey, self._run = survey, run
        self.done: dict[Kept, Trial] = {}
        self.probes = 0

    def of(self, kept: Kept, known: Trial | None = None) -> Trial:
        if kept not in self.done:
            count = len(self._survey.layers)
            returned = len(kept) + sum(layer.output is not None for layer in self._survey.layers)
            how = (
                f"with {returned} of {count} layers returned"
                if kept
                else "with only its own outputs"
            )
            found = self._run(f"the model {how}", partial(trial.attempt, self._survey, kept, known))
            found = _as_trial(kept, found)
            self.done[kept] = replace(
                found, suspects=tuple(self.with_cuts(x, kept) for x in found.suspects)
            )
        return self.done[kept]

    def probed(self, layers: Sequence[int]) -> Trial | None:
        """Of these linear layers alone."""
        work = partial(probing.attempt, self._survey, layers)
        found = self._run(f"{len(layers)} layers alone, on sparse inputs", work)
        if found is None:
            return None
        self.probes += 1
        found = _as_trial((), found)
        suspects = []
        for suspect in found.suspects:
            assert suspect.layer is not None
            cut = partial(probing.cuts_of, self._survey, suspect.layer)
            suspects.append(replace(suspect, cuts=partial(self._cuts, cut)))
        return replace(found, suspects=tuple(suspects))

    def thinned(
        self, kept: Kept, strides: Sequence[int], always: Collection[int] = ()
    ) -> Iterator[Trial]:
        """With every n-th layer, so that each run of n in a row can fuse in one of them."""
        for stride in strides:
            for start in range(stride):
                yield self.of(tuple(x for x in kept if x in kept[start::stride] or x in always))

    def fewest_hidden(self, kept: Kept, shows: Callable[[Trial], bool]) -> Trial:
        """Bisects for a short run of layers that, when not returned, show what all of them do."""

        def hiding(start: int, stop: int) -> Trial:
            return self.of(kept[:start] + kept[stop:])

        def edge(showing: int, clean: int, at: Callable[[int], Trial]) -> int:
            while abs(showing - clean) > 1:
                middle = (showing + clean) // 2
                showing, clean = (middle, clean) if shows(at(middle)) else (showing, middle)
            return showing

        stop = edge(len(kept), 0, partial(hiding, 0))
        return hiding(edge(0, stop, lambda start: hiding(start, stop)), stop)

    def drifts(self, half_arithmetic: bool) -> dict[int, Drift]:
        work = partial(trial.drifts_of, self._survey, half_arithmetic)
        if isinstance(found := self._run("simulating the legal roundings", work), Verdict):
            raise BrokenStep(found)
        return dict(found)

    def with_cuts(self, suspect: Suspect, kept: Kept) -> Suspect:
        """Let the suspect's layer be cut out. If a crash names none, any may show it."""
        if suspect.layer is not None:
            layers = [suspect.layer]
        else:
            is_crash = suspect.verdict.name == "crash"
            kept, layers = self._survey.inner, [*range(len(self._survey.layers) * is_crash)]
        work = partial(trial.cuts_of, self._survey, kept, layers, suspect.verdict)
        return replace(suspect, cuts=partial(self._cuts, work)) if layers else suspect

    def _cuts(self, work: Callable[..., Any]) -> Iterator[tuple[int, Cut]]:
        """Yield the layers alone, and then with those around them, for a fault in a rewrite."""
        deadline, seen = time.monotonic() + _SEARCH_SECONDS, set()
        for depth in (0, 2, 1):
            cuts = self._run("cutting out layers", partial(work, depth=depth))
            for layer, cut in () if isinstance(cuts, Verdict) else cuts.items():
                kind = _kind(cut) if isinstance(cut, Case) else cut
                if kind not in seen and (len(cuts) == 1 or time.monotonic() < deadline):
                    seen.add(kind)
                    yield layer, cut


def _kind(case: Case) -> str:
    nodes = [(x.op, x.relu, x.args, x.parameters) for x in case.graph.nodes]
    return repr([[item.shape for item in case.graph.inputs], nodes])


def _as_trial(kept: Kept, found: Trial | Verdict) -> Trial:
    found = found if isinstance(found, Trial) else Trial(kept, found)
    if found.verdict.name == "harness-error":
        raise BrokenStep(found.verdict)
    return found
