"""Runs in a Dask worker, and passes each task on to a local pool, which does the isolating."""

import hashlib
import multiprocessing
import pickle
import threading
import time
from pathlib import Path
from typing import Any

from quantfuzz.core import environment
from quantfuzz.workers.pool import Pool

_IDLE_SECONDS = 3600  # after which a run is taken to have been killed

_lock = threading.Lock()
_pools: dict[str, Pool] = {}  # by run, so that none gets the converter that another has loaded
_last_used: dict[str, float] = {}


def fingerprint(converter: str) -> dict[str, str]:
    """What has to be the same on every machine."""
    found = environment.versions()
    found["python"] = found["python"].rpartition(".")[0]
    file = Path(converter.rpartition(":")[0])
    if file.suffix == ".py" and file.is_file():
        found[f"the converter {file}"] = hashlib.sha256(file.read_bytes()).hexdigest()[:8]
    return found


def call(run: str, task: bytes) -> Any:
    modules, function, args = pickle.loads(task)
    with _lock:
        _last_used[run] = time.monotonic()
        pool = _pools.get(run) or _open(run, modules)
    return pool.submit(function, *args).result()


def _open(run: str, modules: tuple[str, ...]) -> Pool:
    from distributed import get_worker

    for other, used in list(_last_used.items()):
        if time.monotonic() - used > _IDLE_SECONDS:
            close(other)
    multiprocessing.current_process().daemon = False  # or it may start no process
    _pools[run] = Pool(get_worker().state.nthreads, modules)
    return _pools[run]


def close(run: str) -> None:
    _last_used.pop(run, None)
    if pool := _pools.pop(run, None):
        pool.close()
