"""The machine: its package versions, its CPU, and whether its disk is full."""

import errno
import os
import platform
import re
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from quantfuzz.core.errors import SetupError

_ENOUGH_DISK = 8 << 20  # below this, a failure to save or compile is not the converter's

PACKAGES = (
    *("quantfuzz", "torch", "torchao", "apache-tvm", "apache-tvm-ffi"),
    *("onnx", "onnxscript", "onnxruntime", "hypothesis", "numpy"),
)


@cache
def version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def requirements(extra: str) -> list[str]:
    """Of one of quantfuzz's extras."""
    rows = (line.partition("; ") for line in metadata.requires("quantfuzz") or ())
    return [wanted for wanted, _, marker in rows if marker == f'extra == "{extra}"']


def versions() -> dict[str, str]:
    found = {package: number for package in PACKAGES if (number := version(package))}
    return {"python": platform.python_version(), **found}


@cache
def _cpu_info(key: str) -> str:
    with suppress(OSError):
        if match := re.search(rf"^{key}\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M):
            return match[1]
    return ""


def has_vnni(library: str = "fbgemm") -> bool:
    """Whether the library sums 8-bit products with VNNI. Each decides that for itself."""
    flags = set(_cpu_info("flags").split())
    if library in ("fbgemm", "x86"):  # it knows only the AVX-512 form
        cap = os.environ.get("FBGEMM_ENABLE_INSTRUCTIONS", "")
        return "avx512_vnni" in flags and cap.upper() not in ("AVX2", "AVX512", "AVX512_256")
    capped = _onednn_cap(library) in ("SSE41", "AVX", "AVX2", "AVX512_CORE")
    return bool(flags & {"avx512_vnni", "avx_vnni"}) and not capped


def has_avx512(library: str) -> bool:
    capped = _onednn_cap(library) in ("SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX2_VNNI_2")
    return "avx512bw" in _cpu_info("flags").split() and not capped


def _onednn_cap(library: str) -> str:
    return os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() if library == "onednn" else ""


def require_room(folder: Path, failure: str) -> None:
    """Raises SetupError if a full disk may be what caused a failure with this explanation."""
    disk = os.statvfs(folder)
    is_full = disk.f_bavail * disk.f_frsize < _ENOUGH_DISK or (disk.f_files and not disk.f_favail)
    if is_full or any(os.strerror(code) in failure for code in (errno.ENOSPC, errno.EDQUOT)):
        raise SetupError("No space left in the temporary folder; make room, or set TMPDIR")


def cpu() -> str:
    name = _cpu_info("model name") or platform.processor() or platform.machine()
    return f"{name}, {'with' if has_vnni() else 'without'} AVX512-VNNI"
