"""The versions and the CPU that a result was obtained on."""

import os
import platform
import re
from contextlib import suppress
from importlib import metadata
from pathlib import Path

PACKAGES = (
    *("quantfuzz", "torch", "torchao", "apache-tvm", "apache-tvm-ffi"),
    *("onnx", "onnxscript", "onnxruntime", "hypothesis", "numpy"),
)


def version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def versions() -> dict[str, str]:
    found = {package: number for package in PACKAGES if (number := version(package))}
    return {"python": platform.python_version(), **found}


def _cpu_info(key: str) -> str:
    with suppress(OSError):
        if match := re.search(rf"^{key}\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M):
            return match[1]
    return ""


def has_vnni() -> bool:
    """Whether PyTorch's x86 engines use AVX512-VNNI, on which their choice of kernel depends."""
    capped = os.environ.get("FBGEMM_ENABLE_INSTRUCTIONS") == "AVX2"
    return "avx512_vnni" in _cpu_info("flags").split() and not capped


def cpu() -> str:
    name = _cpu_info("model name") or platform.processor() or platform.machine()
    return f"{name}, {'with' if has_vnni() else 'without'} AVX512-VNNI"
