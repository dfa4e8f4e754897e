"""The local worker processes."""

import copy
import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

from quantfuzz.campaign import worker
from quantfuzz.errors import SetupError

T = TypeVar("T")

_GRACE_SECONDS = 2  # for a worker to end its sandbox
_LONGEST_TEMP_PATH = 70  # the fork server's socket lies there, and has 107 bytes for its path


class Workers(Protocol):
    """What a campaign needs of a pool or a cluster."""

    lost: tuple[type[Exception], ...]  # what a task raises whose worker has died

    @property
    def jobs(self) -> int: ...

    def submit(self, function: Callable[..., T], *args: Any) -> Future[T]: ...


class Pool:
    """An executor that is replaced when it breaks, and leaves no process or file behind."""

    lost: tuple[type[Exception], ...] = (BrokenProcessPool,)

    def __init__(self, jobs: int, forks: bool = True) -> None:
        """Without `forks`, each worker imports for itself, and there is one process fewer."""
        self.jobs = jobs
        self._forks = forks and len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMP_PATH
        self._scratch = tempfile.TemporaryDirectory(prefix="quantfuzz-", ignore_cleanup_errors=True)
        self._processes: list[Any] = []
        self._lock = threading.Lock()
        self._executor = self._new_executor()

    def submit(self, function: Callable[..., T], *args: Any) -> Future[T]:
        # A worker inherits the mask, so Ctrl-C cannot hit it while it starts.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            with self._lock:
                try:
                    return self._executor.submit(function, *args)
                except BrokenProcessPool:
                    self._executor = self._new_executor()
                    return self._executor.submit(function, *args)
        except (EOFError, ConnectionError):
            raise SetupError("the process that imports torch and TVM was ended") from None
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _new_executor(self) -> ProcessPoolExecutor:
        standard: Any = multiprocessing.get_context("forkserver" if self._forks else "spawn")
        standard.set_forkserver_preload(["quantfuzz.campaign.preloaded"])

        def remembered(**keywords: Any) -> Any:  # an executor does not tell which are its own
            self._processes.append(standard.Process(**keywords))
            return self._processes[-1]

        context = copy.copy(standard)
        context.Process = remembered
        arguments = (Path(self._scratch.name), dict(os.environ))
        return ProcessPoolExecutor(self.jobs, context, worker.start, arguments)

    def close(self) -> None:
        started = [process for process in self._processes if process.pid]
        for process in started:
            process.terminate()
        for process in started:
            process.join(_GRACE_SECONDS)
            process.kill()
        # The executor would wait for ever for the rest of a result that a worker was sending.
        if results := getattr(self._executor, "_result_queue", None):
            results._writer.close()
        self._executor.shutdown(cancel_futures=True)
        self._scratch.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
