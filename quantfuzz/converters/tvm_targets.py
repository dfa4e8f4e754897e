"""From a target's name to TVM's target, and to the device that runs it.

This starts CUDA, so a process that will fork must not call it.
"""

import ctypes
import os
import platform
import re
from dataclasses import dataclass
from functools import cache
from itertools import count, takewhile
from typing import Any

import tvm
from tvm import relax

from quantfuzz.bundles.run import load_runtime
from quantfuzz.converters import cuda_compilers, target_names
from quantfuzz.converters.cuda_compilers import Compiler
from quantfuzz.errors import SetupError


@dataclass(frozen=True)
class Destination:
    target: Any
    device: Any  # it may not exist
    absence: str | None = None  # why nothing can run here
    compiler: Compiler | None = None  # of CUDA source

    @property
    def kind(self) -> str:
        return str(self.target.kind.name)

    @property
    def is_gpu(self) -> bool:
        return "gpu" in self.target.keys

    @property
    def arch(self) -> str:
        return str(self.target.attrs.get("arch", ""))

    @property
    def needs_ptx(self) -> bool:
        """Machine code runs only on the cards of its own architecture."""
        return bool(self.absence) or _number(self.arch) != _number(_arch_of(self.device))


@cache
def resolve(name: str) -> Destination:
    """Raises SetupError for a target that nothing can be built for."""
    if target_names.kind(name) == "cuda":
        load_runtime("cuda")
    target = _parse(name)
    kind = target.kind.name
    if kind == "llvm":
        return Destination(target, tvm.cpu(), why_foreign(target))
    if "gpu" not in target.keys or not tvm.get_global_func(f"target.build.{kind}", True):
        raise SetupError(f"this TVM has no pipeline for the target {name!r}; use cpu or cuda")
    device = _my_device(target.get_target_device_type())
    if kind != "cuda":
        _require_tools(target, name)
        absence = None if device.exist else f"TVM finds no {kind} device"
        return Destination(target, device, absence or why_foreign(target.host))
    arch = str(target.attrs["arch"])
    compiler = cuda_compilers.working(arch)
    absence = _why_not_on(device, arch) if device.exist else _why_no_cuda()
    if not (absence or compiler):
        absence = f"there is no CUDA compiler; {cuda_compilers.REMEDY}"
    return Destination(target, device, absence or why_foreign(target.host), compiler)


def _parse(name: str) -> Any:
    try:
        if attributes := target_names.cuda_attributes(name):
            device = _my_device("cuda")
            arch = _arch_of(device) if device.exist else target_names.DEFAULT_ARCH
            return tvm.target.Target({"arch": arch, **attributes})
        return tvm.target.Target("llvm" if name == target_names.CPU else name)
    except (ValueError, TypeError, RuntimeError):
        choices = """cpu, cuda, a tag, or JSON such as '{"kind": "cuda", "arch": "sm_90"}'"""
        raise SetupError(f"TVM does not know the target {name!r}; use {choices}") from None


def _require_tools(target: Any, name: str) -> None:
    """Such as ROCm's linker. Without them, each case would be a finding."""
    x, blocks = relax.Var("x", relax.TensorType((1,), "float32")), relax.BlockBuilder()
    with blocks.function("main", [x]):
        blocks.emit_func_output(relax.op.exp(x))
    try:
        tvm.compile(blocks.get(), target)
    except (RuntimeError, OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise SetupError(f"TVM can build nothing for {name!r} ({cause}); mend that") from None


def _my_device(device_type: int | str) -> Any:
    """Workers take the devices in turn."""
    present = list(takewhile(lambda d: d.exist, (tvm.device(device_type, i) for i in count())))
    names = (os.environ.get(key, "") for key in ("PYTEST_XDIST_WORKER", "QUANTFUZZ_WORKER"))
    worker = sum(map(_number, names))  # each of pytest's has one worker of its own
    return present[worker % len(present)] if present else tvm.device(device_type, 0)


def _number(text: str) -> int:
    return int(re.sub(r"[^0-9]", "", text) or 0)


def _arch_of(device: Any) -> str:
    return f"sm_{_number(device.compute_version)}"


def _why_not_on(device: Any, arch: str) -> str | None:
    own = _arch_of(device)
    for_later_cards = arch[-1].isdigit()  # unlike sm_90a
    fits = _number(arch) == _number(own) or (for_later_cards and _number(arch) < _number(own))
    return None if fits else f"the {device.device_name} is an {own}"


def why_foreign(host: Any) -> str | None:
    machine = str(host.attrs.get("mtriple", "")).partition("-")[0] if host else ""
    own = platform.machine()
    return None if machine in ("", own) else f"it is for {machine}, and this machine is {own}"


def _why_no_cuda() -> str:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "there is no NVIDIA driver"
    advice = "check nvidia-smi, the driver's version and CUDA_VISIBLE_DEVICES"
    return load_runtime("cuda") or f"CUDA finds no GPU; {advice}"
