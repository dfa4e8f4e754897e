"""The builds for a CPU."""

from functools import partial
from typing import Any

import tvm
from tvm import relax

from quantfuzz.converters.tvm_kernels import with_shared_kernels

_UNOPTIMIZED = {"opt-level": 0, "cl-opt": ["-fast-isel:bool=1"]}
_OPTIONAL = [
    *("s_tir.HoistIfThenElse", "s_tir.RenormalizeSplitPattern", "KillAfterLastUse"),
    *("tirx.RemoveNoOp", "tirx.CommonSubexprElim"),
]
if tvm.__version__.startswith("0.26"):  # it reuses the memory behind a shared kernel's views
    _OPTIONAL.append("StaticPlanBlockMemory")


def compile_for_cpu(module: Any, target: Any, build: str, stays_here: bool = False) -> Any:
    """Only a build that `stays_here`, and is not exported, can use this process's kernels."""
    if build == "fused":
        return tvm.compile(module, target, relax_pipeline=relax.get_default_pipeline(target))
    if build == "stock":
        return tvm.compile(module, target)
    target = tvm.target.Target({**target.export(), **_UNOPTIMIZED})
    with tvm.transform.PassContext(config={"tirx.disable_assert": True}, disabled_pass=_OPTIONAL):
        if stays_here:
            module = with_shared_kernels(module, partial(tvm.compile, target=target))
        return tvm.compile(module, target)
