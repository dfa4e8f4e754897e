"""The build for a GPU, as lines for repro.py."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from quantfuzz.converters import cuda_compilers, gpu_pipelines, target_names
from quantfuzz.converters.target_names import CALLBACK, CUDA_COMPILE, DEFAULT_ARCH, RUNNING


def build(name: str, options: Mapping[str, str], stage: str) -> tuple[list[str], list[str]]:
    """The set-up, whose failure is no bug, and the lines that make `executable` of `module`."""
    set_up, lines = _target(name), []
    if stage in RUNNING:
        set_up.append("assert device.exist, 'this bug shows only on a GPU'")
    pipeline = "relax_pipeline=relax.get_default_pipeline(target)"
    if options.get(gpu_pipelines.OPTION) == gpu_pipelines.SIMPLE:
        set_up.append(source_of(gpu_pipelines.simple_pipeline))
        pipeline = "relax_pipeline=simple_pipeline(target)"
    if options.get("build") == "quick":
        host = "{**(target.host or tvm.target.Target('llvm')).export(), 'opt-level': 0}"
        set_up.append(f"target = target.with_host(tvm.target.Target({host}))")
        lines.append("with tvm.transform.PassContext(config={'tirx.disable_assert': True}):")
    lines.append(f"{'    ' * len(lines)}executable = tvm.compile(module, target, {pipeline})")
    if target_names.kind(name) != "cuda":
        return set_up, lines
    kernels = "b'none'"
    if stage in (CUDA_COMPILE, *RUNNING):
        compiler = cuda_compilers.installed()
        function = compiler.function if compiler else cuda_compilers.nvcc
        call = f"{function.__name__}({{}}, str(target.attrs['arch']), portable)"
        set_up += [
            "# TVM's own call to the CUDA compiler would ask for fast math.",
            source_of(function),
            "portable = not device.exist or target.attrs['arch'] != own_arch",
            call.format("''"),
        ]
        kernels = call.format("source") if stage in RUNNING else kernels
    if stage == CUDA_COMPILE:
        lines += [
            "parts = lambda m: [m, *(part for inner in m.imports for part in parts(inner))]",
            "[kernels] = [part for part in parts(executable.mod) if part.kind == 'cuda']",
            call.format("kernels.inspect_source('cuda')"),
        ]
    set_up.append(
        f"tvm.register_global_func({CALLBACK!r}, lambda source: {kernels}, override=True)"
    )
    return set_up, lines


def source_of(function: Callable[..., Any]) -> str:
    return inspect.getsource(function).replace(": Any", "").replace(" -> Any", "")


def _target(name: str) -> list[str]:
    if target_names.kind(name) != "cuda":
        device = "device = tvm.device(target.get_target_device_type())"
        return [f"target = tvm.target.Target({name!r})", device]
    attributes = target_names.cuda_attributes(name)
    target = f"{{'arch': own_arch, **{attributes!r}}}" if attributes else repr(name)
    arch = f"'sm_' + device.compute_version.replace('.', '') if device.exist else {DEFAULT_ARCH!r}"
    return ["device = tvm.cuda()", f"own_arch = {arch}", f"target = tvm.target.Target({target})"]
