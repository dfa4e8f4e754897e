"""TVM's frontend for exported programs, which lacks only the quantize and dequantize ops."""

from typing import Any

from tvm import relax
from tvm.relax.frontend.torch import from_exported_program

from quantfuzz import environment
from quantfuzz.converters import tvm_backend
from quantfuzz.job import Job
from quantfuzz.protocol import converter

QDQ_OPS = [
    f"{de}quantize_per_{kind}.default" for de in ("", "de") for kind in ("tensor", "channel")
]


# Reproducers hold a copy of this function, so it uses nothing from quantfuzz.
def convert_qdq(node: Any, importer: Any) -> Any:
    x, scale, zero_point, *axis, low, high, dtype = importer.retrieve_args(node)
    cast, dtype = relax.op.astype if axis else relax.const, str(dtype).removeprefix("torch.")
    grid = (cast(scale, "float32"), cast(zero_point, "int32"), *axis)
    if "dequantize" in str(node.target):
        return importer.block_builder.emit(relax.op.dequantize(x, *grid))
    codes = relax.op.maximum(relax.op.quantize(x, *grid, out_dtype=dtype), relax.const(low, dtype))
    return importer.block_builder.emit(relax.op.minimum(codes, relax.const(high, dtype)))


@converter(flows=("decomposed", "pt2e"), version=environment.version("apache-tvm"))
def convert(job: Job) -> tvm_backend.Run:
    return tvm_backend.runner(job, *to_relax(job))


def to_relax(job: Job) -> tvm_backend.Imported:
    program = job.exported_program()
    with tvm_backend.importing(job):
        module = from_exported_program(
            program, custom_convert_map=dict.fromkeys(QDQ_OPS, convert_qdq)
        )
    return module, None
