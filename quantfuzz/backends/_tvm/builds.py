"""Reads and draws the options that say how TVM builds a module. It imports no TVM."""

import json
from random import Random
from typing import Any

from quantfuzz.backends._tvm import passes as table
from quantfuzz.core.builds import Build
from quantfuzz.core.targets import is_cpu

BUILDS = (*["stock"] * 2, *["fused"] * 37, *["optimized"] * 24, "scheduled")
# LLVM's optimizer is not TVM's code, and takes most of the time of a build that runs it.
LEVELS = (*["0"] * 93, "1", "2", "3")
STOCK_LEVEL = "3"
DETAILS = ("passes", "candidate", "trace", "step")  # of the build that they are stored with
KEYS = ("build", *DETAILS)

_BUILDS_WITH = {
    "passes": ("optimized", "scheduled"),
    **dict.fromkeys(("candidate", "trace", "step"), ("scheduled",)),
}
_FUSION = ("LegalizeOps", "FoldConstant", "FuseOps")  # what relax.get_default_pipeline adds
_CLEAN_UP = ("DecomposeOpsForInference", "CanonicalizeBindings", "EliminateCommonSubexpr")
_DEFAULT_PASSES = {
    "fused": _FUSION,
    "scheduled": _FUSION,
    "optimized": (*_CLEAN_UP, "CombineParallelMatmul", "RemoveRedundantReshape", *_FUSION),
}
# TVM's JIT generates machine code at LLVM's highest level, whatever the target says.
_PLAIN_CODE = (
    *("-fast-isel:bool=1", "-optimize-regalloc:bool=0", "-enable-misched:bool=0"),
    *(
        f"-disable-{x}:bool=1"
        for x in ("lsr", "cgp", "machine-licm", "machine-cse", "machine-sink")
    ),
)
_CANDIDATES = 1_000_000


def name(build: Build) -> str:
    return build.get("build", "stock")


def passes(build: Build) -> list[str]:
    if name(build) in ("optimized", "scheduled") and "passes" in build:
        return build["passes"].replace(",", " ").split()
    return list(_DEFAULT_PASSES.get(name(build), ()))


def level(build: Build) -> str:
    return build.get("llvm", STOCK_LEVEL)


def completed(build: Build, rng: Random | None = None) -> dict[str, str]:
    """With its details written out, for matchers. With `rng`, they are drawn."""
    details = {}
    if rng and name(build) == "optimized" and "passes" not in build:
        return {**build, "passes": ",".join(table.drawn(rng))}
    if rng and name(build) == "scheduled" and "candidate" not in build:
        details["candidate"] = str(rng.randrange(_CANDIDATES))
    if passes(build):
        details["passes"] = ",".join(passes(build))
    return {**build, **details}


def why_invalid(build: Build) -> str | None:
    if name(build) not in BUILDS:
        return f"unknown build {name(build)!r}; choose from {', '.join(dict.fromkeys(BUILDS))}"
    for key in build.keys() & _BUILDS_WITH.keys():
        is_written_out = key == "passes" and build[key] == ",".join(passes(build))
        if name(build) not in _BUILDS_WITH[key] and not is_written_out:
            return f"the option {key} needs build={' or '.join(_BUILDS_WITH[key])}"
    if level(build) not in LEVELS:
        return f"the option llvm must be 0 to 3, not {level(build)!r}"
    if not (seed := build.get("candidate", "0")).isdecimal() or len(seed) > len(str(_CANDIDATES)):
        return f"the option candidate must be a number below {10 * _CANDIDATES:,}, not {seed!r}"
    try:
        for _steps, _decisions in traces(build).values():
            pass
    except (ValueError, TypeError, AttributeError):
        return "the option trace must be JSON that maps each kernel to its steps and decisions"
    return table.why_illegal(passes(build))


def candidate(build: Build) -> int:
    """MetaSchedule's seed, which must not be 0."""
    return int(build.get("candidate", 0)) + 1


def traces(build: Build) -> dict[str, Any]:
    found: dict[str, Any] = json.loads(build.get("trace", "{}"))
    return found


def llvm_attributes(build: Build) -> dict[str, Any]:
    """For the target, where they are not TVM's defaults."""
    if level(build) == "0":
        return {"opt-level": 0, "cl-opt": list(_PLAIN_CODE)}
    return {} if level(build) == STOCK_LEVEL else {"opt-level": int(level(build))}


def _own_passes(build: Build, target: str = "cpu") -> list[table.Pass]:
    """Those that TVM's own pipeline for this build does not run."""
    names = passes(build) if name(build) in ("optimized", "scheduled") else []
    return [table.PASSES[x] for x in names if x != table.CPU_ONLY or is_cpu(target)]


def calls(build: Build, target: str) -> str:
    """The source of a list of passes, or nothing."""
    found = [call for x in _own_passes(build, target) for call in x.calls]
    return f"[{', '.join(found)}]" if found else ""


def contexts(build: Build) -> list[str]:
    """The source of each context manager around the build."""
    own, is_lowest = _own_passes(build), level(build) == "0"
    # Compiling the checks of a kernel's arguments takes longer than all the rest.
    config = [x.config for x in own if x.config] + ["'tirx.disable_assert': True"] * is_lowest
    disabled = [x[1:] for x in passes(build) if x.startswith("-")]
    arguments = [f"config={{{', '.join(config)}}}"] * bool(config)
    arguments += [f"disabled_pass={disabled}"] * bool(disabled)
    found = [f"tvm.transform.PassContext({', '.join(arguments)})"] * bool(arguments)
    found += [x.context for x in own if x.context]
    return found + [f"folding_with({llvm_attributes(build)})"] * bool(llvm_attributes(build))


def skipped_on_a_gpu(build: Build) -> list[str]:
    """Of TVM's pipeline. A kernel that has its schedule cannot be fused or folded any more."""
    return ["FoldConstant", "FuseOps"] * (name(build) == "scheduled")


def keywords(build: Build) -> str:
    """The source of further arguments for relax.build."""
    return "".join(f", {x.keyword}" for x in _own_passes(build) if x.keyword)
