"""The bundled converter."""

import qrelax
from quantfuzz import environment
from quantfuzz.converters import tvm_backend
from quantfuzz.job import Job
from quantfuzz.protocol import Unsupported, converter


@converter(version=environment.version("quantfuzz"), dynamic_batch=True)
def convert(job: Job) -> tvm_backend.Run:
    return tvm_backend.runner(job, *to_relax(job))


def to_relax(job: Job) -> tvm_backend.Imported:
    with job.stage("import"):
        try:
            module = qrelax.from_pytorch(
                job.model,
                job.example_inputs,
                keep_quantized_weight=job.options.get("keep_quantized_weight") != "false",
                dynamic_batch=any(spec.batch_range for spec in job.input_specs),
            )
        except qrelax.UnsupportedError as error:
            raise Unsupported(str(error)) from error
    return module, None
