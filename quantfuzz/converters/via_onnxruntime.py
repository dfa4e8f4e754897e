"""PyTorch's ONNX exporter, then onnxruntime."""

from collections.abc import Callable
from typing import Any

import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from quantfuzz import environment
from quantfuzz.converters import onnx_export
from quantfuzz.job import Job
from quantfuzz.protocol import Unsupported, converter


@converter(flows=onnx_export.FLOWS, version=environment.version("onnxruntime"))
def convert(job: Job) -> Callable[..., Any]:
    path, options = job.path("onnx"), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if job.options.get("optimize") == "false":
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    with job.stage("import"):
        try:
            session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except errors.NotImplemented as error:
            raise Unsupported(str(error)) from error
    used = {item.name: onnx_export.position(item.name) for item in session.get_inputs()}

    def run(*arrays: Any) -> list[Any]:
        results = session.run(None, {name: arrays[at] for name, at in used.items()})
        # A scripted list becomes one ONNX sequence.
        return [y for result in results for y in (result if isinstance(result, list) else [result])]

    return run
