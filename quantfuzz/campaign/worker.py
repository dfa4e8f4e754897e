"""A worker process. It draws and reduces cases itself, and checks them in its sandbox."""

import contextlib
import gc
import importlib
import multiprocessing
import os
import pickle
import shutil
import signal
import tempfile
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from quantfuzz.campaign.sandbox import Death, Sandbox, die_with_parent, send_output_to
from quantfuzz.converters import BUILT_IN
from quantfuzz.errors import SetupError
from quantfuzz.generators.case import Case
from quantfuzz.loading import Profile, resolve
from quantfuzz.settings import Settings
from quantfuzz.stages import Stages
from quantfuzz.verdict import OF_PYTORCH, Verdict

T = TypeVar("T")

# Thread pools do not survive a fork, and the cores are shared out as --jobs.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "TVM_NUM_THREADS": "1"}
_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # about one case's
_IMPORT_SECONDS = 300.0  # a converter's packages may be large, and on a slow disk

# Imported once here, not in every sandbox. Hypothesis also takes constants from the modules that
# it finds loaded, so these must not differ between workers.
_PRELOADED = (
    *("quantfuzz.checking", "quantfuzz.campaign.tasks", "quantfuzz.generators.casefile"),
    *("torch.ao.quantization.quantize_fx", "torch.export.pt2_archive", "torch.onnx", "tvm.relax"),
    "torchao.quantization.pt2e.quantize_pt2e",
    "torchao.quantization.pt2e.quantizer.x86_inductor_quantizer",
)

_ENOUGH_DISK = 8 << 20  # below this, a failure to save or compile is not the converter's

# TorchScript and torch.export keep about a megabyte of every model, and a worker's own heap grows
# too. A new worker and its sandbox take the time of about five cases to warm up.
_CASES_PER_WORKER = 120

_sandbox: Sandbox
_cases = 0
_start_up_seconds = _reported_cpu_seconds = 0.0


def serve(
    pool: "Connection[Any, Any]", folder: Path, environment: Mapping[str, str], retires: bool
) -> None:
    """Answer each task with its result, its exception, and whether this process now ends."""
    os.register_at_fork(after_in_child=pool.close)  # or a sandbox would hide this one's death
    _start(folder, environment)
    is_last = False
    try:
        while not is_last:
            result, error = _outcome(pool.recv_bytes())
            is_last = retires and _cases >= _CASES_PER_WORKER
            pool.send_bytes(pickle.dumps((result, error, is_last)))
    except (EOFError, OSError):
        _leave(folder)
    _sandbox.close()
    os._exit(0)


def _outcome(task: bytes) -> tuple[Any, Exception | None]:
    try:
        function, args = pickle.loads(task)
        return function(*args), None
    except Exception as error:
        if not isinstance(error, SetupError):
            error.add_note("".join(["In the worker:\n", *traceback.format_exception(error)]))
        return None, error


def _start(folder: Path, environment: Mapping[str, str]) -> None:
    global _sandbox
    multiprocessing.current_process().daemon = False  # or a converter may start no process
    os.environ.update({**environment, **_ONE_THREAD})
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["QUANTFUZZ_WORKER"] = folder.name  # by which workers share out the GPUs
    os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = str(folder / "hypothesis")
    _sandbox = Sandbox(folder)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
    signal.signal(signal.SIGTERM, lambda *_: _leave(folder))
    die_with_parent(signal.SIGTERM)
    import_packages()


def _leave(folder: Path) -> NoReturn:
    """The pool may have been killed, so the last worker removes its scratch folder."""
    try:
        _sandbox.close()
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.rmdir()
    finally:
        os._exit(0)


@cache
def import_packages() -> None:
    global _start_up_seconds
    send_output_to(os.devnull)
    warnings.simplefilter("ignore")
    os.environ.update(_ONE_THREAD)
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # once started, CUDA is dead in any fork
    _import(_PRELOADED)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    _start_up_seconds = time.process_time() if multiprocessing.parent_process() is None else 0


def _import(modules: Sequence[str]) -> None:
    gc.disable()
    for module in modules:
        with contextlib.suppress(Exception):  # whatever needs it will say so
            importlib.import_module(module)
    gc.freeze()  # collecting would walk, and so copy, all these pages in every sandbox
    gc.enable()


@cache
def preload(converter: str) -> None:
    try:
        import torch
    except (ImportError, OSError) as error:
        raise SetupError(f"torch cannot be imported ({error}); install it") from None
    torch.set_num_threads(1)
    _import([BUILT_IN[converter].module] if converter in BUILT_IN else [])


def profile(settings: Settings) -> Profile:
    """Load the converter in the sandbox, whose limits for a case do not cover that."""
    preload(settings.converter)
    try:
        return _sandbox.call(partial(_profile, settings), _IMPORT_SECONDS, settings.memory)
    except Death as death:
        cause = str(death).splitlines()[0]
        raise SetupError(f"importing the converter {settings.converter} failed: {cause}") from None


def check(case: Case, settings: Settings, convert: bool = True) -> Verdict:
    """Raises InvalidGraphError if the case describes no quantized model."""
    suspect, verdict = _sandbox.suspect, _check_once(case, settings, convert)
    wrong_values = verdict.name == "reference-bug" and verdict.bounds is not None
    failed = verdict.is_failure
    if failed and shutil.disk_usage(tempfile.gettempdir()).free < _ENOUGH_DISK:
        raise SetupError(f"{tempfile.gettempdir()} is full; make room, or set TMPDIR")
    # An exception in PyTorch is common, and does not come from a damaged heap.
    in_pytorch = verdict.name in OF_PYTORCH and (wrong_values or verdict.symptom.endswith("Error"))
    if suspect and failed and not in_pytorch:
        renew_sandbox()
        verdict = _check_once(case, settings, convert)
    # A faulty kernel may have written past its buffer, which a later case would be blamed for.
    _sandbox.suspect |= wrong_values
    if settings.target != "cpu" and verdict.stage == "run" and verdict.is_finding:
        renew_sandbox()  # after an illegal access, every later call to CUDA fails too
    return verdict


def _check_once(case: Case, settings: Settings, convert: bool) -> Verdict:
    if convert:
        profile(settings)
    try:
        return sandboxed(partial(_check, case, settings, convert), settings)
    except Death as death:
        return replace(death.verdict, target=settings.target)


def sandboxed(work: Callable[[Stages], T], settings: Settings) -> T:
    """Run `work`, which must pickle, under the limits. Raises its ValueError, or Death."""
    global _cases
    _cases += 1
    return _sandbox.call(work, settings.timeout, settings.memory)


def renew_sandbox() -> None:
    _sandbox.close()


def start_up() -> float:
    """The CPU time of the imports that this worker was forked from."""
    return _start_up_seconds


def charge_start_up() -> None:
    """Have it counted, once for a run."""
    global _reported_cpu_seconds
    _reported_cpu_seconds -= _start_up_seconds


def spent() -> Counter[str]:
    return _sandbox.spent.copy()


def new_cpu_seconds() -> float:
    """What this worker and its sandboxes have used since the last call."""
    global _reported_cpu_seconds
    before, _reported_cpu_seconds = _reported_cpu_seconds, cpu_seconds()
    return _reported_cpu_seconds - before


def cpu_seconds() -> float:
    return sum(os.times()[:4]) + _sandbox.cpu_seconds()


def _profile(settings: Settings, stages: Stages) -> Profile:
    found = resolve(settings.converter).profile
    if found.built_in:
        found.built_in.check(settings)
    return found


def _check(case: Case, settings: Settings, convert: bool, stages: Stages) -> Verdict:
    from quantfuzz.checking import Check

    return Check(resolve(settings.converter) if convert else None, settings, stages).of_case(case)
