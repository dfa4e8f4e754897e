"""From a Relax module to a function on numpy arrays."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import tvm
from numpy.typing import NDArray
from tvm import relax

from quantfuzz.converters import tvm_builds
from quantfuzz.job import Job
from quantfuzz.protocol import Unsupported

Run = Callable[..., list[NDArray[Any]]]

# TVM's frontends have no one exception for declining, but they say so.
_REFUSAL = re.compile(r"unsupported|not (yet |currently )?supported|only .*support", re.IGNORECASE)


def _target(name: str) -> Any:
    return tvm.target.Target("llvm" if name == "cpu" else name)


def why_unavailable(name: str) -> str | None:
    if name == "cuda" and not tvm.cuda().exist:
        return "TVM finds no CUDA device; use cpu"
    try:
        device = tvm.device(_target(name).get_target_device_type())
    except (ValueError, TypeError, RuntimeError):
        return """TVM does not know it; use cpu, or JSON such as '{"kind": "llvm"}'"""
    return None if device.exist else "TVM finds no such device; use cpu"


@contextmanager
def importing(job: Job) -> Iterator[None]:
    """The stage of one of TVM's own frontends."""
    with job.stage("import"):
        try:
            yield
        except (NotImplementedError, ValueError, AssertionError) as error:
            if isinstance(error, NotImplementedError) or _REFUSAL.search(str(error)):
                raise Unsupported(str(error)) from error
            raise


def runner(job: Job, module: Any) -> Run:
    """Take the module through the case's TVM round-trips and its build."""
    if "tvm_json" in job.options:
        with job.stage("tvm_json"):
            module = tvm.ir.load_json(tvm.ir.save_json(module))
    if "tvm_script" in job.options:
        with job.stage("tvm_script"):
            module = tvm.script.from_source(module.script(show_meta=True))
    target = _target(job.target)
    with job.stage("compile"):
        executable = _compile(module, target, job.options.get("build", "stock"))
    if "tvm_library" in job.options:
        with job.stage("tvm_library"):
            executable.export_library(str(job.workdir / "model.so"))
            executable = tvm.runtime.load_module(str(job.workdir / "model.so"))
    device = tvm.device(target.get_target_device_type())
    with job.stage("compile"):  # LLVM runs only now
        main = relax.VirtualMachine(executable, device)["main"]

    def run(*arrays: NDArray[Any]) -> list[NDArray[Any]]:
        return _flat(main(*(tvm.runtime.tensor(array, device) for array in arrays)))

    return run


def _flat(result: Any) -> list[Any]:
    if isinstance(result, tvm.ir.Array | list | tuple):
        return [array for item in result for array in _flat(item)]
    return [result.numpy() if isinstance(result, tvm.runtime.Tensor) else result]


def _compile(module: Any, target: Any, build: str) -> Any:
    if target.kind.name == "llvm":
        return tvm_builds.compile_for_cpu(module, target, build)
    return tvm.compile(module, target, relax_pipeline=relax.get_default_pipeline(target))
