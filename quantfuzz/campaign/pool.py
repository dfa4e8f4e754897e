"""The local worker processes."""

import multiprocessing
import signal
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeVar

from quantfuzz.campaign import worker

T = TypeVar("T")

_GRACE_SECONDS = 2  # for a worker to end its sandbox


class Pool:
    """An executor that is replaced when it breaks, and leaves no process or file behind."""

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        self._scratch = tempfile.TemporaryDirectory(prefix="quantfuzz-", ignore_cleanup_errors=True)
        self._others = set(multiprocessing.active_children())
        self._executor = self._new_executor()

    def submit(self, function: Callable[..., T], *args: Any) -> Future[T]:
        # A worker inherits the mask, so Ctrl-C cannot hit it while it starts.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            return self._executor.submit(function, *args)
        except BrokenProcessPool:
            self._executor = self._new_executor()
            return self._executor.submit(function, *args)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _new_executor(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(self.jobs, context, worker.start, (Path(self._scratch.name),))

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        workers = set(multiprocessing.active_children()) - self._others
        for process in workers:
            process.terminate()
        for process in workers:
            process.join(_GRACE_SECONDS)
            process.kill()
        self._executor.shutdown(cancel_futures=True)
        self._scratch.cleanup()
