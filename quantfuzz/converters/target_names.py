"""What can be told from a target's name. Asking TVM would start CUDA, which no fork survives."""

import json
from typing import Any

CPU = "cpu"

# Stages of a build for a GPU.
SCHEDULE, CUDA_COMPILE, LOAD = "schedule", "cuda-compile", "load"
RUNNING = ("tvm_library", LOAD, "run")  # the stages that need the device

CALLBACK = "tvm_callback_cuda_compile"  # by which TVM asks for a binary of its CUDA source

# With no GPU to ask: the oldest that CUDA 13 compiles for. Its PTX runs on every later card.
DEFAULT_ARCH = "sm_75"

# TVM's schedules need both, and every card has the same. TVM would read from a device the shared
# memory that a kernel can opt into, which is more than one may declare.
_CUDA_LIMITS = {"max_threads_per_block": 1024, "max_shared_memory_per_block": 48 << 10}


def kind(name: str) -> str:
    """Such as "cpu", "cuda" or "llvm". A tag stands for itself, unless it is NVIDIA's."""
    given = _attributes(name)
    word = str(given.get("kind", given.get("tag", name)))
    return "cuda" if word.startswith("nvidia/") else word


def is_cpu(name: str) -> bool:
    return kind(name) in (CPU, "llvm")


def cuda_attributes(name: str) -> dict[str, Any] | None:
    """Of a CUDA target that is no tag. They lack `arch` if that is the device's to tell."""
    given = _attributes(name)
    return {**_CUDA_LIMITS, **given} if given.get("kind") == "cuda" else None


def _attributes(name: str) -> dict[str, Any]:
    try:
        given = json.loads(name)
    except ValueError:
        return {"tag" if "/" in name else "kind": name}
    return given if isinstance(given, dict) else {}
