"""The build for a GPU: TVM's own pipeline, and then a CUDA compiler."""

from contextlib import suppress
from typing import Any

import tvm
from tvm import relax

from quantfuzz.backends._tvm.cuda_compilers import binary
from quantfuzz.backends._tvm.devices import arch_of
from quantfuzz.backends._tvm.runtime import CUDA_CALLBACK
from quantfuzz.core.job import Job


def compile_for_gpu(job: Job, module: Any, target: Any, device: Any) -> Any:
    with job.stage("compile"), target:  # an op that cannot be lowered at all fails as on a CPU
        relax.transform.LegalizeOps()(module)
    with job.stage("schedule"), target:
        if job.options.get("schedule") == "simple":
            module = simple_pipeline(target)(module)
        else:
            module = relax.get_default_pipeline(target)(module)
    if job.options.get("build") == "quick":  # of the host's code alone
        host = (target.host or tvm.target.Target("llvm")).export()
        target = target.with_host(tvm.target.Target({**host, "opt-level": 0}))
    config = {"tirx.disable_assert": job.options.get("build") == "quick"}
    with job.stage("compile"), tvm.transform.PassContext(config=config):
        executable = compile_without_fast_math(module, target, device)
    with job.stage("cuda-compile"):
        cuda_kernels(executable, target, device)
    return executable


def simple_pipeline(target: Any) -> Any:
    """TVM's GPU pipeline with only its last scheduling rule: one thread for each element."""
    from tvm.relax.backend.gpu_generic import pipeline
    from tvm.s_tir import dlight

    simple = dlight.ApplyDefaultSchedule(dlight.gpu.Fallback())
    passes = [
        *pipeline.library_dispatch_passes(target),
        *pipeline.legalize_passes(target),
        *pipeline.dataflow_lower_passes(target),
        *pipeline.finalize_passes(target),
    ]
    return tvm.transform.Sequential(
        [simple if p.info.name == simple.info.name else p for p in passes]
    )


def compile_without_fast_math(module: Any, target: Any, device: Any) -> Any:
    def callback(source: str) -> bytes:
        """TVM calls this only where its CUDA runtime is loaded. An error is raised again later."""
        with suppress(RuntimeError):
            return binary_for(str(source), target, device) or b"none"
        return b"none"

    stock = tvm.get_global_func(CUDA_CALLBACK)
    tvm.register_global_func(CUDA_CALLBACK, callback, override=True)
    try:
        return tvm.compile(module, target, relax_pipeline=None)
    finally:
        tvm.register_global_func(CUDA_CALLBACK, stock, override=True)


def cuda_kernels(executable: Any, target: Any, device: Any) -> bytes:
    """What the CUDA compiler makes of the executable's source, if there are both."""

    def source_in(module: Any) -> str:
        own = module.inspect_source("cuda") if module.kind == "cuda" else ""
        return str(own) + "".join(map(source_in, module.imports))

    source = source_in(executable.mod)
    return binary_for(source, target, device) if source else b""


def binary_for(source: str, target: Any, device: Any) -> bytes:
    """Machine code runs only on the cards of its own architecture, and PTX on later ones too."""
    arch = str(target.attrs["arch"])
    return binary(source, arch, not device.exist or arch.rstrip("af") != arch_of(device))
