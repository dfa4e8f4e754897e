"""Fused graphs checked for a CPU-second, against a plain loop on the same cases.

    python benchmarks/speed.py

The plain loop builds the model, converts it, compiles it with TVM's stock fused build, runs one
input and calls `allclose`. It is given its cases, with their round-trips. Imports and triage are
left out of both sides. It exits 1 if a default run is under 3 times as fast.
"""

import sys
import tempfile
import time
import warnings
from argparse import ArgumentParser
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from campaigns import WatchedPool, campaign

from quantfuzz.campaign import tasks
from quantfuzz.core.settings import Settings
from quantfuzz.core.stages import Stages
from quantfuzz.generators.case import Case
from quantfuzz.workers import worker
from quantfuzz.workers.sandbox import Death

_STOCK = Settings("qrelax", options={"build": "fused", "llvm": "3", "optimize": "false"})
_LEAST_RATIO = 3


def _plain_check(case: Case, stages: Stages) -> tuple[int, float]:
    import numpy as np
    import torch

    from quantfuzz.checking.check import Check
    from quantfuzz.checking.loading import resolve
    from quantfuzz.generators.build import building
    from quantfuzz.oracle.arrays import codes
    from quantfuzz.oracle.calling import run_plainly

    warnings.simplefilter("ignore")
    started = time.process_time()
    try:
        with tempfile.TemporaryDirectory() as folder, building(case, Path(folder)) as build:
            with torch.no_grad():
                for section in (build.script.build, *dict(build.script.roundtrips).values()):
                    build.run(section)
            args, check = build.inputs[0], Check(resolve("qrelax"), _STOCK, stages, _case=case)
            [got] = check.converted(check.job(build.model, args, Path(folder), False, None))([args])
            for a, b in zip(got, run_plainly(build.model, args), strict=True):
                np.allclose(a, codes(b).numpy(), rtol=1e-2, atol=1e-3)
    except Exception:  # one of PyTorch's bugs, which ends the campaign's check just as early
        return 0, time.process_time() - started
    return 1, time.process_time() - started


def plain_loop(batch: tasks.Batch) -> list[tuple[int, float]]:
    """For each case, whether it was checked and the time."""
    results = []
    for case, _ in tasks.cases_of(batch, {"model"}, Counter()):
        with suppress(Death):
            results.append(worker.sandboxed(partial(_plain_check, case), 120, _STOCK.memory))
    return results


def _is_fused(outcome: tasks.Outcome) -> bool:
    """And the converter's outputs were compared."""
    was_judged = outcome.verdict.checked_elements or outcome.verdict.name == "mismatch"
    return bool(was_judged) and "option passes=FuseOps" in outcome.features.traits


def measured(settings: Settings, seed: int, cases: int) -> tuple[dict[str, Any], list[tasks.Batch]]:
    with WatchedPool(1) as pool:
        summary = campaign(pool, settings, seed, cases)
        summary["cpu_seconds"] -= pool.submit(worker.start_up).result()
        summary["cpu_seconds"] -= pool.triage_cpu_seconds()
        outcomes = [x for _, future in pool.batches for x in future.result().outcomes]
        # A build that is set, and not drawn, is no trait of a case.
        is_judged = [x for x in outcomes if x.verdict.checked_elements]
        summary["fused"] = len(is_judged) if settings.options else sum(map(_is_fused, outcomes))
        return summary, [batch for batch, _ in pool.batches]


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=320)
    args = parser.parse_args()
    default, batches = measured(Settings("qrelax"), args.seed, args.cases)
    stock, _ = measured(_STOCK, args.seed, args.cases)
    with WatchedPool(1) as pool:
        results = [x for batch in batches for x in pool.submit(plain_loop, batch).result()]
    plain = sum(checked for checked, _ in results) / sum(seconds for _, seconds in results)
    print("| | Fused graphs a CPU-second | Ratio | Converter | Building models | quantfuzz |")
    print("|---" * 6 + "|")
    print(f"| plain loop, 1 input | {plain:.2f} | 1 | | | |")
    for name, summary in {"default": default, "the same build": stock}.items():
        total = summary["cpu_seconds"]
        parts = [summary["converter_cpu_seconds"], summary["pytorch_cpu_seconds"]]
        shares = " | ".join(f"{part / total:.0%}" for part in (*parts, total - sum(parts)))
        rate = summary["fused"] / total
        print(f"| {name}, 32 inputs | {rate:.2f} | {rate / plain:.2f} | {shares} |")
    print(f"{default['fused']} of {default['cases']} default cases were fused and judged")
    return default["fused"] / default["cpu_seconds"] >= _LEAST_RATIO * plain


if __name__ == "__main__":
    sys.exit(not main())
