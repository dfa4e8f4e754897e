"""Whether steering by coverage finds the seeded faults sooner than uniform drawing.

python benchmarks/guidance.py
"""

from argparse import ArgumentParser
from statistics import geometric_mean, median

from campaigns import WatchedPool
from survey import CLEAN, ENVELOPE, Stream, fault_tolerances, survey


def first_detections(seed: int, steered: bool, most: int) -> dict[str, tuple[int, float]]:
    """For each fault, the cases and the CPU time that a campaign takes. A miss takes them all."""
    left, found, stream, seconds = fault_tolerances(), {}, Stream(seed, steered), 0.0
    for cases, case in enumerate(stream, 1):
        result = survey(case, CLEAN, left)
        stream.tell(case, result.first)
        seconds += result.cpu_seconds
        for reference in list(left):
            if ENVELOPE in result.alarms.get(reference, ()) or cases == most:
                found[reference.rpartition(":")[2]] = cases, seconds
                del left[reference]
        if not left:
            break
    return found


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4])
    parser.add_argument("--most", type=int, default=500, help="cases for each seed")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    modes = {"steered": True, "uniform": False}
    with WatchedPool(args.jobs) as pool:
        futures = {
            (mode, seed): pool.submit(first_detections, seed, steered, args.most)
            for seed in args.seeds
            for mode, steered in modes.items()
        }
        runs = {}
        for key, future in futures.items():
            runs[key] = future.result()
            print(*key, {name: cases for name, (cases, _) in runs[key].items()}, flush=True)
    print("\n| | Median, cases | Median, CPU-s | Geometric mean, CPU-s | Mean, CPU-s | Missed |")
    print("|---" * 6 + "|")
    for mode in modes:
        cases, seconds = zip(*(x for s in args.seeds for x in runs[mode, s].values()), strict=True)
        means = (median(seconds), geometric_mean(seconds), sum(seconds) / len(seconds))
        missed = f"{cases.count(args.most)} of {len(cases)}"
        print("", mode, median(cases), *(f"{x:.1f}" for x in means), missed, "", sep=" | ")


if __name__ == "__main__":
    main()
