"""Graphs checked for a CPU-second, against a plain loop on the same cases.

    python benchmarks/speed.py

The plain loop builds the model, converts it, calls `tvm.compile`, runs one input and calls
`allclose`. It is given its cases, with their round-trips and the converter's options. The imports,
which both need, are left out of both.
"""

import tempfile
import time
import warnings
from argparse import ArgumentParser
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

_STOCK = Settings("qrelax", options={"build": "stock"})


def _plain_check(case: Case, stages: Stages) -> float:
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
        pass
    return time.process_time() - started


def plain_loop(batch: tasks.Batch) -> float:
    seconds = 0.0
    for case, _, _ in tasks.cases_of(batch, {"model"}):
        try:
            seconds += worker.sandboxed(partial(_plain_check, case), 120, _STOCK.memory)
        except Death:
            continue
    return seconds


def measured(settings: Settings, seed: int, cases: int) -> tuple[dict[str, Any], list[tasks.Batch]]:
    with WatchedPool(1) as pool:
        summary = campaign(pool, settings, seed, cases)
        summary["cpu_seconds"] -= pool.submit(worker.start_up).result()
        # The plain loop reduces nothing either.
        summary["cpu_seconds"] -= pool.triage_cpu_seconds()
        return summary, [batch for batch, _ in pool.batches]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=320)
    args = parser.parse_args()
    default, batches = measured(Settings("qrelax"), args.seed, args.cases)
    stock, _ = measured(_STOCK, args.seed, args.cases)
    with WatchedPool(1) as pool:
        plain = sum(pool.submit(plain_loop, batch).result() for batch in batches)
    print("| | Graphs a CPU-second | Ratio | Converter | Building models | quantfuzz |")
    print("|---" * 6 + "|")
    print(f"| plain loop, 1 input | {args.cases / plain:.2f} | 1 | | | |")
    for name, summary in {"default": default, "stock build": stock}.items():
        total = summary["cpu_seconds"]
        parts = [summary["converter_cpu_seconds"], summary["pytorch_cpu_seconds"]]
        shares = " | ".join(f"{part / total:.0%}" for part in (*parts, total - sum(parts)))
        ratio = f"{plain / total:.2f}" * (summary is stock)  # the quick build does less
        print(f"| {name}, 32 inputs | {args.cases / total:.2f} | {ratio} | {shares} |")


if __name__ == "__main__":
    main()
