"""quantfuzz's own time for a case, against that of an earlier commit on the same stored cases.

    python benchmarks/own_time.py [--commit 6cade81]

That commit draws the cases. Own time is all of `quantfuzz.check` but the converter's stages and
PyTorch's building and saving of the model. The two versions take turns, case by case.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from statistics import fmean, median
from typing import Any

_ROOT = Path(__file__).resolve().parent.parent
_TARGET = 0.6
_WARM_UP = 10  # cases, whose time goes to imports
_MALLOC_THRESHOLDS = (
    "MALLOC_TRIM_THRESHOLD_",
    "MALLOC_MMAP_THRESHOLD_",
)  # both versions' workers set these


def _store(folder: Path, count: int) -> None:
    from hypothesis import HealthCheck, Phase, given, seed, settings, strategies

    import quantfuzz

    once = settings(max_examples=2, phases=[Phase.generate], database=None, deadline=None)

    def store(number: int) -> None:
        @seed(number)
        @settings(once, suppress_health_check=list(HealthCheck))
        @given(strategies.none() | quantfuzz.cases(dynamic_batch=True))  # the first is the simplest
        def save(case: Any) -> None:
            if case:
                case.save(folder / f"{number}.json")

        save()

    for number in range(count):
        store(number)


def _serve() -> None:
    """Answers each path with the verdict and the own seconds of its case."""
    import gc

    import quantfuzz
    from quantfuzz import check

    module = sys.modules.get("quantfuzz.core.stages") or sys.modules["quantfuzz.stages"]
    spent, switch, since = Counter[str](), module.Stages._switch, 0.0

    def timed(stages: Any, stage: Any) -> None:
        nonlocal since
        spent[stages._current.account] += time.process_time() - since
        since = time.process_time()
        switch(stages, stage)

    module.Stages._switch = timed
    for number, line in enumerate(sys.stdin):
        if number == _WARM_UP:  # as in a worker
            gc.freeze()
            gc.set_threshold(20_000, 100, 10)
        case = quantfuzz.Case.load(line.strip())
        spent.clear()
        since = time.process_time()
        verdict = check(case, options={"llvm": "0"})
        print(verdict.name, spent["quantfuzz"] + time.process_time() - since, flush=True)


def _python(tree: Path, *args: object) -> "subprocess.Popen[str]":
    variables = {"PYTHONPATH": str(tree), "OMP_NUM_THREADS": "1", "TVM_NUM_THREADS": "1"}
    variables |= dict.fromkeys(_MALLOC_THRESHOLDS, str(32 << 20))
    return subprocess.Popen(
        [sys.executable, __file__, *map(str, args)],
        env={**os.environ, **variables},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )


def _ask(server: Any, file: Path) -> tuple[str, float]:
    print(file, file=server.stdin, flush=True)
    verdict, seconds = server.stdout.readline().split()
    return verdict, float(seconds)


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--commit", default="6cade81")
    parser.add_argument("--cases", type=int, default=150)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "-C", _ROOT, "archive", args.commit])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        _python(folder, "store", folder, args.cases + _WARM_UP).communicate()
        with _python(folder, "serve") as earlier, _python(_ROOT, "serve") as now:
            files = (folder / f"{number}.json" for number in range(args.cases + _WARM_UP))
            pairs = [(_ask(earlier, file), _ask(now, file)) for file in files][_WARM_UP:]
    means = []
    for label, results in zip((args.commit, "now"), zip(*pairs, strict=True), strict=True):
        verdicts, seconds = zip(*results, strict=True)
        means.append(fmean(seconds))
        figures = f"mean {1000 * means[-1]:.1f} ms, median {1000 * median(seconds):.1f}"
        print(f"{label}: {figures}; {dict(Counter(verdicts))}")
    print(f"ratio of the means: {means[1] / means[0]:.2f}, target {_TARGET}")
    return int(means[1] > _TARGET * means[0])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:2] == ["store"]:
        _store(Path(sys.argv[2]), int(sys.argv[3]))
    elif sys.argv[1:] == ["serve"]:
        _serve()
    else:
        sys.exit(main())
