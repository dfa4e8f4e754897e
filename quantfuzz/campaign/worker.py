"""A worker process. It draws and reduces cases itself, and checks them in its sandbox."""

import contextlib
import gc
import importlib
import os
import signal
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import TypeVar

from quantfuzz.campaign.sandbox import Death, Sandbox, die_with_parent, send_output_to
from quantfuzz.converters import BUILT_IN
from quantfuzz.errors import SetupError
from quantfuzz.generators.case import Case
from quantfuzz.loading import Profile, resolve
from quantfuzz.settings import Settings
from quantfuzz.stages import Stages
from quantfuzz.verdict import Verdict

T = TypeVar("T")

_IMPORT_SECONDS = 300.0  # a converter's packages may be large, and on a slow disk

# Imported once here, not in every sandbox. Hypothesis also takes constants from the modules that
# it finds loaded, so these must not differ between workers.
_PRELOADED = (
    *("quantfuzz.checking", "quantfuzz.campaign.tasks", "quantfuzz.generators.casefile"),
    *("torch.ao.quantization.quantize_fx", "torch.export.pt2_archive", "torch.onnx", "tvm.relax"),
    "torchao.quantization.pt2e.quantize_pt2e",
    "torchao.quantization.pt2e.quantizer.x86_inductor_quantizer",
)

_sandbox: Sandbox
_reported_cpu_seconds = 0.0


def start(scratch: Path) -> None:
    global _sandbox
    folder = _numbered_folder(scratch)
    os.environ["QUANTFUZZ_WORKER"] = folder.name  # by which workers share out the GPUs
    _sandbox = Sandbox(folder)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
    signal.signal(signal.SIGTERM, lambda *_: (_sandbox.close(), os._exit(0)))
    die_with_parent(signal.SIGTERM)
    send_output_to(os.devnull)
    warnings.simplefilter("ignore")
    # Thread pools do not survive a fork, and the cores are shared out as --jobs.
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", TVM_NUM_THREADS="1")
    os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = str(folder / "hypothesis")


def _numbered_folder(scratch: Path) -> Path:
    for number in count():
        with contextlib.suppress(FileExistsError):
            (folder := scratch / str(number)).mkdir()
            break
    return folder


@cache
def preload(converter: str) -> None:
    gc.disable()
    try:
        import torch
    except ImportError as error:
        raise SetupError(f"torch cannot be imported ({error}); install it") from None
    torch.set_num_threads(1)
    adapter = [BUILT_IN[converter].module] if converter in BUILT_IN else []
    for module in (*_PRELOADED, *adapter):
        with contextlib.suppress(ImportError):  # whatever needs it will say so
            importlib.import_module(module)
    gc.freeze()  # collecting would walk, and so copy, all these pages in every sandbox
    gc.enable()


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
    if suspect and not wrong_values and (verdict.is_finding or verdict.name == "harness-error"):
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
    return _sandbox.call(work, settings.timeout, settings.memory)


def renew_sandbox() -> None:
    _sandbox.close()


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
