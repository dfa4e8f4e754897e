"""From a Relax module to a function on numpy arrays."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import tvm
from numpy.typing import NDArray
from tvm import relax

from quantfuzz.converters import tvm_builds, tvm_gpu, tvm_targets
from quantfuzz.converters.target_names import LOAD
from quantfuzz.job import Job
from quantfuzz.protocol import OnlyCompiled, Unsupported

Run = Callable[..., list[NDArray[Any]]]
Imported = tuple[Any, Sequence[int] | None]  # the arguments of `runner`

# TVM's frontends have no one exception for declining, but they say so.
_REFUSAL = re.compile(r"unsupported|not (yet |currently )?supported|only .*support", re.IGNORECASE)


@dataclass(frozen=True)
class Built:
    executable: Any
    kernels: bytes | None = None  # its CUDA source, compiled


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


def build(job: Job, module: Any, exported: bool) -> Built:
    """Take the module through the case's round-trips of Relax, and its build."""
    if "tvm_json" in job.options:
        with job.stage("tvm_json"):
            module = tvm.ir.load_json(tvm.ir.save_json(module))
    if "tvm_script" in job.options:
        with job.stage("tvm_script"):
            module = tvm.script.from_source(module.script(show_meta=True))
    to, name = tvm_targets.resolve(job.target), job.options.get("build", "stock")
    if to.is_gpu:
        return Built(*tvm_gpu.compile_for_gpu(job, module, to, name))
    with job.stage("compile"):
        return Built(tvm_builds.compile_for_cpu(module, to.target, name, stays_here=not exported))


def runner(job: Job, module: Any, used: Sequence[int] | None = None) -> Run:
    """`used` are the inputs that the module takes, if not all. Raises OnlyCompiled."""
    exported = "tvm_library" in job.options
    built, to = build(job, module, exported), tvm_targets.resolve(job.target)
    if to.absence:
        raise OnlyCompiled(f"{checks(built, to)}; not run, as {to.absence}")
    executable = built.executable
    if exported:
        with job.stage("tvm_library"):
            executable.export_library(str(job.workdir / "model.so"))
            executable = tvm.runtime.load_module(str(job.workdir / "model.so"))
    with job.stage(LOAD if to.is_gpu else "compile"):  # LLVM runs only now
        main = relax.VirtualMachine(executable, to.device)["main"]

    def run(*arrays: NDArray[Any]) -> list[NDArray[Any]]:
        taken = arrays if used is None else [arrays[position] for position in used]
        # A traceback keeps these two. Freeing them in a poisoned context would abort the process.
        tensors = [tvm.runtime.tensor(array, to.device) for array in taken]
        result = main(*tensors)
        if to.is_gpu:
            to.device.sync()  # only now does a kernel's error show
        return _flat(result)

    return run


def checks(built: Built, to: tvm_targets.Destination) -> str:
    if to.compiler and built.kernels:
        return f"{to.compiler.name} compiled TVM's CUDA source for {to.arch}"
    if to.kind == "cuda" and not to.compiler:
        return "TVM generated CUDA source, but neither nvcc nor NVRTC is here to check it"
    return f"TVM built it for {to.kind}, and no other compiler checked it"


def _flat(result: Any) -> list[Any]:
    if isinstance(result, tvm.ir.Array | list | tuple):
        return [array for item in result for array in _flat(item)]
    return [result.numpy() if isinstance(result, tvm.runtime.Tensor) else result]
