"""Runs and remembers the conversions of one model, and bisects over the layers to return."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from quantfuzz.core.verdict import Verdict
from quantfuzz.models import probing, trial
from quantfuzz.models.books import Cut, Kept
from quantfuzz.models.survey import Survey
from quantfuzz.models.trial import Bench, Trial
from quantfuzz.oracle.account import Account, Judgement

# Legal conversions of one model drift about equally far. This many times as far, and half a step
# more, is not rounding.
_FAR = 3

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
            how = f"with {returned} of {count} layers returned" if kept else "as given"
            found = self._run(f"the model {how}", partial(trial.attempt, self._survey, kept, known))
            self.done[kept] = _as_trial(kept, found)
        return _unbroken(self.done[kept])

    def probed(self, layers: Sequence[int]) -> Trial | None:
        """Of these linear layers alone."""
        work = partial(probing.attempt, self._survey, layers)
        found = self._run(f"{len(layers)} layers alone, on sparse inputs", work)
        if found is None:
            return None
        self.probes += 1
        return _unbroken(_as_trial((), found))

    def thinned(self, kept: Kept, strides: Sequence[int]) -> Iterator[Trial]:
        """With every n-th layer, so that each run of n in a row can fuse in one of them."""
        return (self.of(kept[start::stride]) for stride in strides for start in range(stride))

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

    def cut(self, kept: Kept, layer: int) -> Cut | None:
        cuts = self._run("cutting out a layer", partial(trial.cuts_of, self._survey, kept, [layer]))
        return None if isinstance(cuts, Verdict) else cuts[layer]

    def distance(self, one: Trial) -> float:
        """Of the final outputs from PyTorch's: the root mean square, in steps."""
        finals = self._finals(one)
        return math.sqrt(finals.squared_difference / max(finals.evidence.checked, 1))

    def limit(self, sharp: Trial, given: Trial) -> float:
        """The distance that rounding explains, or a lower bound of it that `given` is within."""
        legal = [sharp, *(x for x in self.done.values() if x.verdict.name == "pass")]
        most = max(map(self.distance, legal))
        if self.distance(given) > _FAR * most + 0.5:
            work = partial(trial.rounding_drift, self._survey, sharp.kept)
            if isinstance(squared := self._run("the drift of rounding", work), Verdict):
                raise BrokenStep(squared)
            most = max(most, math.sqrt(squared / self._finals(sharp).evidence.checked))
        return _FAR * most + 0.5

    def _finals(self, one: Trial) -> Account:
        return Judgement(one.accounts).finals


def _as_trial(kept: Kept, found: Trial | Verdict) -> Trial:
    return found if isinstance(found, Trial) else Trial(kept, found)


def _unbroken(found: Trial) -> Trial:
    if found.verdict.name == "harness-error":
        raise BrokenStep(found.verdict)
    return found
