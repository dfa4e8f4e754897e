"""After how many cases the default campaign finds each seeded fault. Exits 1 on a missed target.

    python benchmarks/power.py [--half tuning] [--reduce] [FAULT...]

Until it first fails, a faulty converter's campaign draws what the clean one's does. So each seed
runs one campaign, on the clean converter, and tries each case on the faults that are left. That
campaign also gives the share of conclusive verdicts.
"""

import math
import sys
from argparse import ArgumentParser
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from statistics import median
from typing import Any, NamedTuple
from unittest import mock

from campaigns import WatchedPool, campaign
from survey import CLEAN, ENVELOPE, faults, survey

from quantfuzz.campaign import tasks
from quantfuzz.core.settings import Settings
from quantfuzz.core.verdict import OF_THE_CONVERTER, Verdict
from quantfuzz.findings.failure import Failure
from quantfuzz.generators.case import Case
from quantfuzz.triage import isolated, settling
from quantfuzz.triage.known import KnownBugs

_MOST_CASES, _MEDIAN_CASES, _CONCLUSIVE, _CONCLUSIVE_IN_A_FLOW = 1000, 60, 0.92, 0.85  # the targets
_IN_ANY_CASE = {"quantize", "requantize"}


class Seeded(NamedTuple):
    tolerance: str
    ops: tuple[str, ...]
    half: str
    is_unseen: bool


class Hit(NamedTuple):
    cases: int
    failure: Failure


@dataclass(frozen=True)
class SurveyedBatch(tasks.BatchResult):
    hits: Mapping[str, Hit]


def seeded_faults() -> dict[str, Seeded]:
    from faults import REPORTING

    return {
        reference: Seeded(
            x.tolerance, x.ops, "reporting" if x.name in REPORTING else "tuning", x.is_unseen
        )
        for reference, x in faults().items()
    }


def _surveyed(batch: tasks.Batch, left: Mapping[str, Seeded]) -> SurveyedBatch:
    hits: dict[str, Hit] = {}
    cases = batch.number * tasks.BATCH_SIZE + batch.start

    def check(case: Case, _: Settings) -> Verdict:
        nonlocal cases
        cases, ops = cases + 1, {*case.graph.ops, *_IN_ANY_CASE}
        tried = {
            x: y.tolerance for x, y in left.items() if x not in hits and ops & set(y.ops or ops)
        }
        result = survey(case, CLEAN, tried)
        for reference, verdict in result.verdicts.items():
            if ENVELOPE in result.alarms[reference] - result.alarms[CLEAN]:
                hits[reference] = Hit(cases, Failure(case, verdict))
        return result.first

    with mock.patch.object(isolated, "check", check):
        return SurveyedBatch(**vars(tasks.run_batch(batch)), hits=hits)


class SurveyingPool(WatchedPool):
    def __init__(self, jobs: int, seeded: Mapping[str, Seeded]) -> None:
        super().__init__(jobs)
        self._seeded, self._surveys = seeded, list[Future[SurveyedBatch]]()

    @property
    def hits(self) -> dict[str, Hit]:
        """The first of each fault."""
        done = (future.result() for future in reversed(self._surveys) if future.done())
        return {reference: hit for batch in done for reference, hit in batch.hits.items()}

    def submit(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        if function is not tasks.run_batch:
            return super().submit(function, *args)
        left = {x: self._seeded[x] for x in self._seeded.keys() - self.hits.keys()}
        self._surveys.append(super().submit(_surveyed, args[0], left))
        return self._surveys[-1]


def _reduced(reference: str, fault: Seeded, failure: Failure) -> tuple[bool, str]:
    """Whether the finding names one of the fault's ops, and what it is."""
    settings = Settings(reference, tolerance=fault.tolerance)
    settled = settling.settle(failure, KnownBugs(settings, isolated.profile(settings)))
    assert settled.finding is not None
    graph = settled.finding.case.graph
    largest = max(item.samples.values[0].size for item in graph.sources)
    is_named = bool(settled.finding.entry.matchers and {*graph.ops} & set(fault.ops or graph.ops))
    sizes = f"{len(graph.nodes)} nodes, {largest} elements, {settled.spent:.0f} s"
    return is_named, f"{'+'.join(graph.ops)} ({sizes})"


def _conclusive(verdicts: Counter[str]) -> float:
    return sum(verdicts[name] for name in ("pass", *OF_THE_CONVERTER)) / verdicts.total()


def _report_verdicts(by_flow: Mapping[str, Counter[str]]) -> bool:
    total = sum(by_flow.values(), Counter[str]())
    print(f"\n{_conclusive(total):.1%} of {total.total()} cases are conclusive: {dict(total)}")
    for flow, verdicts in by_flow.items():
        print(f"  {flow}: {_conclusive(verdicts):.1%} of {verdicts.total()}")
    in_each = min(map(_conclusive, by_flow.values())) >= _CONCLUSIVE_IN_A_FLOW
    return in_each and _conclusive(total) >= _CONCLUSIVE


def _report_faults(seeded: Mapping[str, Seeded], cases: Mapping[str, list[float]]) -> bool:
    groups = {
        half: [n for x in seeded if seeded[x].half == half for n in cases[x]]
        for half in ("tuning", "reporting")
    }
    groups["unseen"] = [n for x in seeded if seeded[x].is_unseen for n in cases[x]]
    for name, runs in ((name, runs) for name, runs in groups.items() if runs):
        print(
            f"{name}: median {median(runs):g} cases, {runs.count(math.inf)} of {len(runs)} missed"
        )
    are_found = all(max(cases[x]) <= _MOST_CASES for x in seeded if not seeded[x].is_unseen)
    return are_found and median(groups["reporting"] or [0]) <= _MEDIAN_CASES


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FAULT")
    parser.add_argument("--half", choices=["tuning", "reporting"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--cases", type=int, default=_MOST_CASES)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--reduce", action="store_true", help="each fault's earliest hit")
    args = parser.parse_args()
    with WatchedPool(1) as pool:
        seeded = {
            reference: fault
            for reference, fault in pool.submit(seeded_faults).result().items()
            if args.half in (None, fault.half)
            and (reference.rpartition(":")[2] in args.names or not args.names)
        }
    runs, by_flow = list[dict[str, Hit]](), defaultdict[str, Counter[str]](Counter)
    for seed in args.seeds:
        with SurveyingPool(args.jobs, seeded) as surveying:
            summary = campaign(surveying, Settings(CLEAN), seed, args.cases)
            runs.append(surveying.hits)
        for flow, verdicts in summary["flows"].items():
            by_flow[flow].update(verdicts)
        for finding in (x for x in summary["findings"] if not x["known"]):
            print(f"seed {seed}, case {finding['first_case']}, without a fault: {finding['title']}")
    cases = {x: [run[x].cases if x in run else math.inf for run in runs] for x in seeded}
    misnamed = 0
    with WatchedPool(args.jobs) as pool:
        firsts = {x: next((run[x] for run in runs if x in run), None) for x in seeded}
        reductions = {
            x: pool.submit(_reduced, x, seeded[x], hit.failure)
            for x, hit in firsts.items()
            if hit and args.reduce
        }
        print("| Fault | Half | Cases | Reduced |\n|---|---|---|---|")
        for x, fault in seeded.items():
            is_named, finding = reductions[x].result() if x in reductions else (True, "")
            misnamed += not is_named
            half = "unseen" if fault.is_unseen else fault.half
            cells = (
                x.rpartition(":")[2],
                half,
                ", ".join(map(str, cases[x])).replace("inf", "missed"),
            )
            print("", *cells, finding + " misnamed" * (not is_named), "", sep=" | ", flush=True)
    are_met = [_report_faults(seeded, cases), _report_verdicts(by_flow)]
    return int(not all(are_met) or misnamed > 0)


if __name__ == "__main__":
    sys.exit(main())
