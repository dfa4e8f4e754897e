"""PyTorch's ONNX exporter, then TVM's ONNX frontend."""

import onnx
from tvm.relax.frontend.onnx import from_onnx

from quantfuzz import environment
from quantfuzz.converters import onnx_export, tvm_backend
from quantfuzz.job import Job
from quantfuzz.protocol import converter


@converter(flows=onnx_export.FLOWS, version=environment.version("apache-tvm"))
def convert(job: Job) -> tvm_backend.Run:
    return tvm_backend.runner(job, *to_relax(job))


def to_relax(job: Job) -> tvm_backend.Imported:
    model = onnx.load(job.path("onnx"))
    with tvm_backend.importing(job):
        module = from_onnx(model)
    return module, [onnx_export.position(item.name) for item in model.graph.input]
