"""Runs the cases of this bundle: python run.py

It needs numpy and TVM's runtime, and no compiler. Each case runs in a process of its own and
leaves a file in outputs/. Copy that folder back for `quantfuzz judge`. A second run does only
what is left. Exits 0 once every case has its file, and 2 otherwise.
"""

import argparse
import ctypes
import hashlib
import json
import multiprocessing
import os
import platform
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

FORMAT = 1
MANIFEST, CASES, OUTPUTS = "bundle.json", "cases", "outputs"
LIBRARY, KERNELS, INPUTS = "model.so", "kernels.bin", "inputs.npz"

_NOT_RUN = os.EX_TEMPFAIL  # the status of a process whose case is not at fault
_CUDART = "nvidia/cu*/lib/libcudart.so.*"  # where pip puts it, and the loader does not look
_LOG_TAIL = 2000  # characters

Samples = Sequence[Sequence[Any]]


class NotRun(Exception):
    """This machine or this copy of the bundle is at fault."""


def digest(folder: Path) -> str:
    files = [folder / name for name in (LIBRARY, KERNELS, INPUTS)]
    return hashlib.sha256(b"".join(f.read_bytes() for f in files if f.exists())).hexdigest()


def output_file(bundle: Path, name: str) -> Path:
    return bundle / OUTPUTS / f"{name}.npz"


def save(path: Path, samples: Samples, **facts: Any) -> None:
    """In one step, so that a file is whole or absent."""
    arrays = {f"{i}.{j}": x for i, sample in enumerate(samples) for j, x in enumerate(sample)}
    header = json.dumps({"counts": [len(sample) for sample in samples], **facts})
    with (partial := path.with_suffix(".partial")).open("wb") as file:
        np.savez_compressed(file, header=header, **arrays)
    partial.replace(path)


def load(path: Path) -> tuple[list[list[Any]], dict[str, Any]]:
    with np.load(path, allow_pickle=False) as file:
        facts = json.loads(str(file["header"]))
        counts = facts.pop("counts")
        return [[file[f"{i}.{j}"] for j in range(n)] for i, n in enumerate(counts)], facts


def load_runtime(kind: str) -> str | None:
    """Says why not. TVM hides that, and does not even try when its compiler is absent."""
    import tvm

    library = Path(tvm.__file__).parent / "lib" / f"libtvm_runtime_{kind}.so"
    if tvm.get_global_func(f"device_api.{kind}", True):
        return None
    if not library.exists():
        return f"this TVM has no {kind} runtime; install a build with USE_{kind.upper()}=ON"
    from_pip = (file for place in sys.path for file in Path(place).glob(_CUDART))
    try:
        for file in (*from_pip, library):
            ctypes.CDLL(str(file))
    except OSError as error:
        remedy = "install that library, or add its folder to LD_LIBRARY_PATH"
        return f"TVM's {kind} runtime does not load ({error}); {remedy}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=int, default=0, help="its index (default: 0)")
    bundle, index = Path(__file__).resolve().parent, parser.parse_args().device
    manifest = json.loads((bundle / MANIFEST).read_text())
    _check_versions(manifest)
    status, log = _isolated(manifest["timeout"], lambda: print(_name(_device(manifest, index))))
    if status:
        raise NotRun(log or f"looking for the device ended with status {status}")
    print(f"running on {log.splitlines()[-1]}", flush=True)
    (bundle / OUTPUTS).mkdir(exist_ok=True)
    cases = [case for case in manifest["cases"] if case.get("digest")]
    for case in cases:
        if not _is_done(bundle, case):
            print(f"{case['name']}: {_run_isolated(bundle, manifest, case, index)}", flush=True)
    done = sum(_is_done(bundle, case) for case in cases)
    print(f"{done} of {len(cases)} cases have their file in {bundle / OUTPUTS}")
    return 0 if done == len(cases) else 2


def _check_versions(manifest: dict[str, Any]) -> None:
    # TVM would import torch and ask it for a GPU. That starts CUDA, which no fork survives.
    sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        import tvm
    except (ImportError, OSError, RuntimeError) as error:
        raise NotRun(f"{error}; install apache-tvm=={manifest['tvm']}") from None
    built, here = (manifest["tvm"], manifest["machine"]), (tvm.__version__, platform.machine())
    if built != here:
        raise NotRun("it is for TVM {} on {}, and this is {} on {}".format(*built, *here))


def _device(manifest: dict[str, Any], index: int) -> Any:
    import tvm

    kind = manifest["device"]
    if problem := load_runtime(kind):
        raise NotRun(problem)
    if not (device := tvm.device(kind, index)).exist:
        raise NotRun(f"TVM finds no {kind} device {index}; check the driver and --device")
    return device


def _name(device: Any) -> str:
    import tvm

    return f"{device.device_name}" if device != tvm.cpu(device.index) else platform.machine()


def _is_done(bundle: Path, case: dict[str, Any]) -> bool:
    try:
        return bool(load(output_file(bundle, case["name"]))[1]["digest"] == case["digest"])
    except Exception:  # absent, or damaged in any way
        return False


def _run_isolated(bundle: Path, manifest: dict[str, Any], case: dict[str, Any], index: int) -> str:
    path, timeout = output_file(bundle, case["name"]), manifest["timeout"]
    status, log = _isolated(timeout, lambda: _run(bundle, manifest, case, index))
    if status == _NOT_RUN:
        return f"not run: {log}"
    if not _is_done(bundle, case):
        symptom = signal.Signals(-status).name if status < 0 else f"exit {status}"
        text = f"the process died ({symptom})"
        if status == -signal.SIGALRM:
            symptom, text = "timeout", f"gave no result within {timeout:g} seconds"
        save(path, [], digest=case["digest"], symptom=symptom, error=f"{text}\n{log}")
    return str(load(path)[1].get("symptom", "ran"))


def _isolated(timeout: float, work: Callable[[], None]) -> tuple[int, str]:
    """The exit status of a process that does the work, and the end of what it wrote."""

    def child() -> None:
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
        signal.setitimer(signal.ITIMER_REAL, timeout)  # it ends even native code
        try:
            work()
        except (NotRun, OSError) as error:
            print(error, flush=True)
            os._exit(_NOT_RUN)

    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
        process.start()
        process.join()
        log.seek(0)
        return process.exitcode or 0, log.read()[-_LOG_TAIL:].strip()


def _run(bundle: Path, manifest: dict[str, Any], case: dict[str, Any], index: int) -> None:
    import tvm
    from tvm.runtime.vm import VirtualMachine

    folder, device = bundle / CASES / case["name"], _device(manifest, index)
    if digest(folder) != case["digest"]:
        raise NotRun(f"the files in {folder} are damaged; copy them again")
    # The library holds CUDA source, for which TVM asks this function.
    callback = "tvm_callback_cuda_compile"
    tvm.register_global_func(callback, lambda _: (folder / KERNELS).read_bytes(), override=True)
    try:
        main = VirtualMachine(tvm.runtime.load_module(str(folder / LIBRARY)), device)["main"]
    except Exception as error:
        raise NotRun(f"it does not load: {error}") from None
    path, facts = output_file(bundle, case["name"]), {"digest": case["digest"]}
    inputs, outputs, facts["device"] = load(folder / INPUTS)[0], [], _name(device)
    try:
        for arrays in inputs:
            tensors = [tvm.runtime.tensor(array, device) for array in arrays]
            result = main(*tensors)
            device.sync()  # only now does a kernel's error show
            outputs.append(_flat(result))
    except Exception as error:
        if "cuModuleLoadData" in str(error):
            raise NotRun(f"{error}; bundle for this card's arch, or update the driver") from None
        raiser = traceback.extract_tb(error.__traceback__)[-1].name
        symptom = f"{type(error).__name__} in {raiser.partition('(')[0].rpartition(' ')[2]}"
        save(path, [], symptom=symptom, error=f"{type(error).__name__}: {error}", **facts)
        os._exit(0)  # freeing memory in a poisoned context would abort
    save(path, outputs, **facts)


def _flat(result: Any) -> list[Any]:
    if hasattr(result, "numpy"):
        return [result.numpy()]
    return [array for item in result for array in _flat(item)]


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (NotRun, OSError, KeyboardInterrupt) as error:
        print(f"run.py: {str(error) or 'interrupted'}", file=sys.stderr)
    except (ValueError, KeyError, TypeError) as error:
        print(f"run.py: {MANIFEST} is damaged ({error!r}); copy it again", file=sys.stderr)
    sys.exit(2)
