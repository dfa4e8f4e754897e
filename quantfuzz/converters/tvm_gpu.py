"""The build for a GPU: TVM's own pipeline, and then a CUDA compiler."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import tvm
from tvm import relax

from quantfuzz.converters import gpu_pipelines
from quantfuzz.converters.target_names import CALLBACK, CUDA_COMPILE, SCHEDULE
from quantfuzz.converters.tvm_targets import Destination
from quantfuzz.job import Job


def compile_for_gpu(job: Job, module: Any, to: Destination, build: str) -> tuple[Any, bytes | None]:
    """The executable, and what the CUDA compiler made of its source, if there are both."""

    @cache
    def binary(source: str) -> bytes | None:
        with job.stage(CUDA_COMPILE):
            return to.compiler.compile(source, to.arch, to.needs_ptx) if to.compiler else None

    def callback(source: str) -> bytes:
        """TVM calls this only where its CUDA runtime is loaded. An error is raised again below."""
        with suppress(RuntimeError):
            return binary(str(source)) or b"none"
        return b"none"

    scheduled, target, quick = _schedule(job, module, to.target), to.target, build == "quick"
    if quick:  # of the host's code alone
        host = (target.host or tvm.target.Target("llvm")).export()
        target = target.with_host(tvm.target.Target({**host, "opt-level": 0}))
    context = tvm.transform.PassContext(config={"tirx.disable_assert": quick})
    with job.stage("compile"), context, _compiling_with(callback):
        executable = tvm.compile(scheduled, target, relax_pipeline=None)
    source = _cuda_source(executable.mod)
    return executable, binary(source) if source else None


def _cuda_source(module: Any) -> str:
    own = module.inspect_source("cuda") if module.kind == "cuda" else ""
    return str(own) + "".join(map(_cuda_source, module.imports))


def _schedule(job: Job, module: Any, target: Any) -> Any:
    simple = job.options.get(gpu_pipelines.OPTION) == gpu_pipelines.SIMPLE
    pipeline = gpu_pipelines.simple_pipeline if simple else relax.get_default_pipeline
    try:
        with job.stage(SCHEDULE), target:
            return pipeline(target)(module)
    except Exception:
        # An op that cannot be lowered at all fails in the same stage as on a CPU.
        with job.stage("compile"), target:
            relax.transform.LegalizeOps()(module)
        raise


@contextmanager
def _compiling_with(callback: Any) -> Iterator[None]:
    stock = tvm.get_global_func(CALLBACK)
    tvm.register_global_func(CALLBACK, callback, override=True)
    try:
        yield
    finally:
        tvm.register_global_func(CALLBACK, stock, override=True)
