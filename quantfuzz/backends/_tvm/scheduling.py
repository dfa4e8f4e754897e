"""Gives each kernel one of MetaSchedule's candidates, as a tuning run might choose it."""

import json
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import tvm
from tvm.s_tir import meta_schedule
from tvm.s_tir.schedule import Trace


@contextmanager
def own_intrinsics(cpu: str) -> Iterator[None]:
    """Loads this CPU's alone. With those of the GPUs, TVM's package takes a minute to import."""
    import importlib.util

    name = "tvm.s_tir.tensor_intrin"
    if name in sys.modules:
        yield
        return
    sys.modules[name] = importlib.util.module_from_spec(importlib.util.find_spec(name))  # type: ignore[arg-type]
    try:
        importlib.import_module(f"{name}.{cpu}")
        yield
    finally:
        del sys.modules[name]


def sample_traces(module: Any, target: Any, seed: int) -> dict[str, Any]:
    """Each kernel has the same seed, and so keeps its candidate when another is cut away."""
    traces, space = {}, "post-order-apply"
    if target.kind.name == "llvm":
        target = tvm.target.Target({"num-cores": 4, **target.export()})
    if target.kind.name == "cuda":  # without the rules for tensor cores
        space = meta_schedule.space_generator.PostOrderApply(None, "cuda", "cuda", "cuda")
    for name, kernel in module.functions_items():
        if isinstance(kernel, tvm.tirx.PrimFunc) and is_tunable(kernel):
            search = meta_schedule.TuneContext(
                kernel,
                target=target,
                space_generator=space,
                search_strategy="replay-trace",
                rand_state=seed,
                num_threads=1,
            )
            search.pre_tuning(max_trials=1, num_trials_per_iter=1)
            for found in search.generate_measure_candidates() or ():
                if is_affordable(found.sch.mod["main"], kernel):
                    text = json.dumps(found.sch.trace.as_json(), default=lambda x: x.value)
                    traces[name.name_hint] = json.loads(text)
    return traces


def is_affordable(scheduled: Any, kernel: Any) -> bool:
    """A schedule may repeat a reduction for each element that reads it. That is slow, not wrong."""
    return steps_of(scheduled) <= 30 * steps_of(kernel) + 1e6


def steps_of(kernel: Any) -> int:
    """TVM's own estimate raises on vectors. A loop whose length varies counts as one step."""
    schedule = tvm.s_tir.Schedule(kernel)

    def steps(block: Any) -> int:
        extents = (schedule.get(loop).extent for loop in schedule.get_loops(block))
        inner = sum(map(steps, schedule.get_child_blocks(block)))
        return math.prod(int(x) for x in extents if isinstance(x, tvm.tirx.IntImm)) * (inner or 1)

    return steps(schedule.get_sblock("root"))


def where_affordable(scheduling: Any) -> Any:
    def apply(module: Any, _: Any) -> Any:
        scheduled = scheduling(module.clone())
        for name, kernel in module.functions_items():
            is_new = isinstance(kernel, tvm.tirx.PrimFunc) and not scheduled[name].same_as(kernel)
            if is_new and not is_affordable(scheduled[name], kernel):
                scheduled[name] = kernel
        return scheduled

    return tvm.transform.module_pass(apply, opt_level=0)


def is_tunable(kernel: Any) -> bool:
    """MetaSchedule takes static shapes only."""
    buffers = getattr(kernel, "buffer_map", None) or {x: x.ty for x in kernel.params}  # 0.26, 0.27
    shapes = [getattr(buffers.get(param), "shape", [None]) for param in kernel.params]
    is_static = all(isinstance(size, tvm.tirx.IntImm) for shape in shapes for size in shape)
    return is_static and not kernel.attrs.get("tirx.is_scheduled")


def with_traces(module: Any, traces: dict[str, Any]) -> Any:
    module = module.clone()
    for name, kernel in module.functions_items():
        if name.name_hint in traces:
            schedule = tvm.s_tir.Schedule(kernel)
            Trace.apply_json_to_schedule(traces[name.name_hint], schedule)
            module[name] = schedule.mod["main"].with_attr("tirx.is_scheduled", True)
    return module
