"""How soon the default campaign finds each seeded fault. Exits 1 if a target is missed.

    python benchmarks/power.py [FAULT...]

The time is all the CPU time of the run, start-up included, up to the end of the batch that first
showed the fault. The finding is then reduced, to see whether it names the right op.
"""

import math
import sys
from argparse import ArgumentParser
from statistics import median
from typing import Any

from campaigns import WatchedPool, campaign
from survey import faults

from quantfuzz.core.settings import Settings
from quantfuzz.core.verdict import OF_THE_CONVERTER
from quantfuzz.workers import worker

_MOST_SECONDS, _MEDIAN_SECONDS = 120, 10  # the targets
_PATIENCE = 2  # times the target, before a fault counts as missed


def first_finding(reference: str, tolerance: str, seed: int) -> dict[str, Any] | None:
    def done(record: Any) -> bool:
        found = any(map(record.ledger.fails, record.ledger.found))
        return found or record.tally.cpu_seconds > _PATIENCE * _MOST_SECONDS

    with WatchedPool(1) as pool:
        findings = campaign(pool, Settings(reference, tolerance=tolerance), seed, until=done)
    new = (f for f in findings["findings"] if f["verdict"] in OF_THE_CONVERTER and not f["known"])
    return next(new, None)


def table() -> dict[str, tuple[str, tuple[str, ...]]]:
    return {reference: (fault.tolerance, fault.ops) for reference, fault in faults().items()}


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FAULT")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    args = parser.parse_args()
    with WatchedPool(1) as pool:
        seeded, start_up = pool.submit(table).result(), pool.submit(worker.start_up).result()
    times, misnamed = [], 0
    print("| Fault | CPU-seconds | Cases | Ops named | Nodes |\n|---|---|---|---|---|")
    for reference, (tolerance, ops) in seeded.items():
        if (name := reference.rpartition(":")[2]) in args.names or not args.names:
            runs = [first_finding(reference, tolerance, seed) for seed in args.seeds]
            seconds = [run["first_cpu_seconds"] if run else math.inf for run in runs]
            cases = [str(run["first_case"] + 1) if run else "missed" for run in runs]
            named = dict.fromkeys("+".join(run["ops"]) for run in runs if run)
            wrong = sum(bool(ops) and not set(ops) & set(run["ops"]) for run in runs if run)
            cells = (
                name,
                ", ".join(f"{s:.0f}" for s in seconds),
                ", ".join(cases),
                ", ".join(named),
                ", ".join(str(run["nodes"]) for run in runs if run),
            )
            print("", *cells, f"{wrong} misnamed" * bool(wrong), sep=" | ", flush=True)
            times, misnamed = times + seconds, misnamed + wrong
    late = sum(seconds > _MOST_SECONDS for seconds in times)
    print(f"\n{len(times)} runs: median {median(times):.1f} CPU-seconds, most {max(times):.1f}")
    print(f"of which {start_up:.1f} are imports; {late} over {_MOST_SECONDS}; {misnamed} misnamed")
    return int(bool(late or misnamed or median(times) > _MEDIAN_SECONDS))


if __name__ == "__main__":
    sys.exit(main())
