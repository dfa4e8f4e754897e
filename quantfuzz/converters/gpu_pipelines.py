"""A way round the rules of TVM's GPU pipeline that fail on many convolutions and products."""

from typing import Any

OPTION, DEFAULT, SIMPLE = "schedule", "default", "simple"


# Reproducers hold a copy of this function, so it imports what it needs itself.
def simple_pipeline(target: Any) -> Any:
    """TVM's GPU pipeline with only its last scheduling rule: one thread for each element."""
    import tvm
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
