"""Runs the cases of this bundle: python run.py

It needs numpy and the backend's runtime, and no compiler. Each case runs in a process of its own
and leaves a file in outputs/. Copy that folder back for `quantfuzz judge`. A second run does only
what is left. Exits 0 once every case has its file, and 2 otherwise.
"""

import argparse
import hashlib
import importlib
import json
import multiprocessing
import os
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
INPUTS = "inputs.npz"
_DIGESTED = ("model.so", "kernels.bin", INPUTS)

_NOT_RUN = os.EX_TEMPFAIL  # the status of a process whose case is not at fault
_LOG_TAIL = 2000  # characters

Samples = Sequence[Sequence[Any]]


def digest(folder: Path) -> str:
    files = [folder / name for name in _DIGESTED]
    return hashlib.sha256(b"".join(f.read_bytes() for f in files if f.exists())).hexdigest()


def output_file(bundle: Path, name: str) -> Path:
    return bundle / OUTPUTS / f"{name}.npz"


def save(path: Path, samples: Samples, **facts: Any) -> None:
    """In one step, so that a file is whole or absent."""
    arrays = {f"{i}.{j}": x for i, sample in enumerate(samples) for j, x in enumerate(sample)}
    header = json.dumps({"counts": [len(sample) for sample in samples], **facts})
    with (partial := path.with_suffix(".partial")).open("wb") as file:
        np.savez_compressed(file, header=header, **arrays)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def load(path: Path) -> tuple[list[list[Any]], dict[str, Any]]:
    with np.load(path, allow_pickle=False) as file:
        facts = json.loads(str(file["header"]))
        counts = facts.pop("counts")
        return [[file[f"{i}.{j}"] for j in range(n)] for i, n in enumerate(counts)], facts


def _runtime() -> Any:
    """The backend's file beside this one. An OSError says that the case is not at fault."""
    return importlib.import_module("runtime")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=int, default=0, help="its index (default: 0)")
    bundle, index = Path(__file__).resolve().parent, parser.parse_args().device
    manifest = json.loads((bundle / MANIFEST).read_text())
    _runtime().prepare(manifest)
    status, log = _isolated(
        manifest["timeout"], lambda: print(_runtime().open_device(manifest, index)[1])
    )
    if status:
        raise OSError(log or f"looking for the device ended with status {status}")
    print(f"running on {log.splitlines()[-1]}", flush=True)
    (bundle / OUTPUTS).mkdir(exist_ok=True)
    cases = [case for case in manifest["cases"] if case.get("digest")]
    for case in cases:
        if not _is_done(bundle, case):
            print(f"{case['name']}: {_run_isolated(bundle, manifest, case, index)}", flush=True)
    done = sum(_is_done(bundle, case) for case in cases)
    print(f"{done} of {len(cases)} cases have their file in {bundle / OUTPUTS}")
    return 0 if done == len(cases) else 2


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
        except OSError as error:
            print(error, flush=True)
            os._exit(_NOT_RUN)

    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
        process.start()
        process.join()
        log.seek(0)
        return process.exitcode or 0, log.read()[-_LOG_TAIL:].strip()


def _run(bundle: Path, manifest: dict[str, Any], case: dict[str, Any], index: int) -> None:
    folder, path = bundle / CASES / case["name"], output_file(bundle, case["name"])
    if digest(folder) != case["digest"]:
        raise OSError(f"the files in {folder} are damaged; copy them again")
    device, name = _runtime().open_device(manifest, index)
    run, facts = _runtime().load(folder, device), {"digest": case["digest"], "device": name}
    try:
        outputs = [run(*arrays) for arrays in load(folder / INPUTS)[0]]
    except OSError:
        raise
    except Exception as error:
        raiser = traceback.extract_tb(error.__traceback__)[-1].name
        symptom = f"{type(error).__name__} in {raiser.partition('(')[0].rpartition(' ')[2]}"
        save(path, [], symptom=symptom, error=f"{type(error).__name__}: {error}", **facts)
        os._exit(0)  # freeing memory in a poisoned context would abort
    save(path, outputs, **facts)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ImportError, OSError, KeyboardInterrupt) as error:
        print(f"run.py: {str(error) or 'interrupted'}", file=sys.stderr)
    except (ValueError, KeyError, TypeError) as error:
        print(f"run.py: {MANIFEST} is damaged ({error!r}); copy it again", file=sys.stderr)
    sys.exit(2)
