"""PyTorch's two ONNX exporters. The legacy one takes native ops, and dynamo decomposed ones."""

import copy
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import torch

from quantfuzz.job import Job
from quantfuzz.oracle.recorder import flat_tensors, run_plainly
from quantfuzz.protocol import NoSuchForm

# Neither exporter takes reference or dynamic models.
FLOWS = (
    *("native", "eager", "eager_qat", "fx", "fx_qat"),
    *("quantize_jit_script", "quantize_jit_trace", "decomposed", "pt2e"),
)
_REFUSALS = ("UnsupportedOperatorError", "SymbolicValueError", "DispatchError")


def position(name: str) -> int:
    """Of an ONNX input among the model's. The exporter drops inputs that are not used."""
    return int(name.removeprefix("input").partition(".")[0])


def save(job: Job, path: Path) -> None:
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise NoSuchForm("exporting to ONNX needs the onnx extra of quantfuzz")
    names = [f"input{index}" for index in range(len(job.input_specs))]
    try:
        if job._native:
            _save_legacy(job, path, names)
        else:
            program = job.exported_program()
            torch.onnx.export(
                program, (), path, input_names=names, external_data=False, verbose=False
            )
    except torch.onnx.OnnxExporterError as error:
        for cause in _causes(error):
            if type(cause).__name__ in _REFUSALS or str(cause).startswith("Unsupported: "):
                raise NoSuchForm(f"the ONNX exporter: {str(cause).splitlines()[0]}") from error
        raise


def _save_legacy(job: Job, path: Path, names: list[str]) -> None:
    tensors = [*flat_tensors(job.example_inputs), *run_plainly(job.model, job.example_inputs)]
    if any(tensor.is_quantized for tensor in tensors):
        raise NoSuchForm("the ONNX exporter splits a quantized input or output into three")
    is_script = isinstance(job.model, torch.jit.ScriptModule)
    if is_script and any(isinstance(arg, list) for arg in job.example_inputs):
        raise NoSuchForm("the ONNX exporter makes a scripted list input one sequence")
    dynamic = any(spec.batch_range for spec in job.input_specs)
    axes = {name: {0: "batch"} for name in names} if dynamic else None
    args = copy.deepcopy(job.example_inputs)
    torch.onnx.export(
        job.model, args, str(path), input_names=names, dynamic_axes=axes, dynamo=False
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
