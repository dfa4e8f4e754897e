"""How a campaign scales with workers, and with the size of a graph.

python benchmarks/scaling.py [jobs] [restart] [nodes]
"""

import os
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from itertools import count
from statistics import fmean, median

from campaigns import WatchedPool, campaign

from quantfuzz.core.settings import Settings
from quantfuzz.generators.domain import make_domain
from quantfuzz.generators.strategies import draw
from quantfuzz.triage import isolated
from quantfuzz.workers import worker
from quantfuzz.workers.pool import Pool

_SEED = 1


def jobs(cases: int = 400) -> None:
    seconds = []
    for workers in (1, 2):
        with WatchedPool(workers) as pool:
            seconds.append(campaign(pool, Settings("qrelax"), _SEED, cases)["seconds"])
    one, two = seconds
    print(f"{cases} cases: {one:.0f} s on 1 job, {two:.0f} s on 2, {one / two:.2f} times as fast")
    print(f"two bare loops on this machine run {_bare_speed_up():.2f} times as fast as one")


def _spin() -> None:
    for _ in range(40):
        sorted(map(str, range(500_000)))


def _bare_speed_up() -> float:
    seconds = []
    with Pool(2) as pool:
        for workers in (2, 1, 2):  # the first starts them
            started = time.monotonic()
            for future in [pool.submit(_spin) for _ in range(workers)]:
                future.result()
            seconds.append(time.monotonic() - started)
    return 2 * seconds[1] / seconds[2]


def restart() -> None:
    with WatchedPool(1) as pool:
        imports = pool.submit(worker.start_up).result()
        os.kill(pool.submit(os.getpid).result(), signal.SIGKILL)
        started = time.monotonic()
        with suppress(BrokenProcessPool):
            pool.submit(os.getpid).result()
        pool.submit(isolated.profile, Settings("qrelax")).result()
        seconds = time.monotonic() - started
    print(f"a killed worker is replaced in {seconds:.2f} s; its imports took {imports:.1f} s")


def _milliseconds_for_a_node(size: int, total: int) -> list[float]:
    """Drawing, recording and judging, in each of some graphs within a fifth of that size."""
    settings = Settings("qrelax", options={"build": "quick"})
    flows, most = ["native", "decomposed"], round(1.2 * size)
    domain = make_domain(None, flows, [], max_nodes=most, dynamic_batch=True)
    nodes = drawn = drawing = 0.0
    checking = []
    for seed in count():
        started = time.process_time()
        cases = draw(domain, seed)
        drawing += time.process_time() - started
        drawn += sum(len(case.graph.nodes) for case in cases)
        for case in (case for case in cases if len(case.graph.nodes) >= 0.8 * size):
            before, spent = worker.cpu_seconds(), worker.sandbox.spent.copy()
            if isolated.check(case, settings).name in ("pass", "inconclusive"):
                spent = worker.sandbox.spent.copy() - spent
                others = (spent["converter"] + spent["pytorch"]) / 1000
                checking.append((worker.cpu_seconds() - before - others) / len(case.graph.nodes))
                nodes += len(case.graph.nodes)
        if nodes >= total:
            break
    return [1000 * (drawing / drawn + seconds) for seconds in checking]


def nodes() -> None:
    with WatchedPool(1) as pool:
        pool.submit(_milliseconds_for_a_node, 5, 30).result()  # what is slow only once
        for size in (5, 15, 50):
            each = pool.submit(_milliseconds_for_a_node, size, 400).result()
            figures = f"median {median(each):.1f} ms, mean {fmean(each):.1f}"
            print(f"{len(each)} graphs of about {size} nodes: for a node, {figures}")


if __name__ == "__main__":
    parts: dict[str, Callable[[], None]] = {f.__name__: f for f in (jobs, restart, nodes)}
    for name in sys.argv[1:] or parts:
        parts[name]()
