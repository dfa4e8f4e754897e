"""The builds for a CPU."""

from typing import Any

import tvm
from tvm import relax


def compile_for_cpu(module: Any, target: Any, build: str) -> Any:
    if build == "fused":
        return tvm.compile(module, target, relax_pipeline=relax.get_default_pipeline(target))
    if build == "stock":
        return tvm.compile(module, target)
    with tvm.transform.PassContext(config={"tirx.disable_assert": True}):
        return tvm.compile(module, tvm.target.Target({**target.export(), "opt-level": 0}))
