"""The backend `tvm-tflite`: litert-torch writes a TFLite file, and TVM's frontend reads it."""

from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from typing import Any

from quantfuzz.backends import _tflite
from quantfuzz.backends._tflite import in_signature_order, on_litert
from quantfuzz.backends._tvm.family import TVM, TvmBackend
from quantfuzz.backends._unfolding import rewrites_of, shielded, with_float_ends, with_float_weights
from quantfuzz.core.job import Job
from quantfuzz.core.verdict import Verdict

_EXPORT = "tflite-export"
# Those that become ops which the frontend takes with quantized operands.
_OPS = {
    *("quantize", "requantize", "linear", "conv2d", "conv_transpose2d", "cat"),
    *("add", "sub", "mul", "div", "add_scalar", "sub_scalar", "mul_scalar", "div_scalar"),
    *("relu", "relu6", "hardtanh", "clamp", "leaky_relu", "hardswish", "sigmoid", "tanh"),
    *("softmax", "silu", "mean", "max_pool2d", "avg_pool2d", "adaptive_avg_pool2d"),
    *("interpolate", "reshape", "flatten", "squeeze", "unsqueeze", "dropout"),
}


def convert(job: Job) -> Any:
    import litert_torch
    import tflite
    from tvm.relax.frontend.tflite import from_tflite

    from quantfuzz.backends._tvm.building import runner

    program = job.exported_program()
    with job.stage("tflite-export"), redirect_stdout(None):
        job._rewrote(partial(rewrites_of, program, "litert-torch", shields=True))
        unfolded = with_float_weights(program)
        # TVM declines the transposes that channels-first images would need.
        arguments, adapted = with_float_ends(unfolded, program, "channels_last", shielded)
        content = litert_torch.convert(*arguments).model_content()
    job._may_ask("LiteRT's interpreter", adapted(lambda *xs: on_litert(content, *xs)))
    with job.stage("import"):
        module = from_tflite(file := tflite.Model.GetRootAsModel(content))
    run_graph = runner(job, module)
    return adapted(in_signature_order(file, run_graph))


def accepts(node: Any) -> bool:
    return node.op in _OPS and _tflite.is_exportable(node)


@dataclass(frozen=True, kw_only=True)
class TvmTflite(TvmBackend):
    def install_command(self) -> str:
        return _tflite.INSTALL

    def is_refusal(self, error: BaseException, stage: str) -> bool:
        return stage == _EXPORT or super().is_refusal(error, stage)

    def component(self, verdict: Verdict, needs: Sequence[str] = ()) -> str:
        return "litert-torch" if verdict.stage == _EXPORT else super().component(verdict, needs)


BACKEND = TvmTflite(
    name="tvm-tflite",
    convert=convert,
    summary="litert-torch, then TVM's from_tflite",
    needs={**TVM, "litert_torch": "litert-torch", "tflite": "tflite"},
    imports=("litert_torch", "tvm.relax.frontend.tflite", *TvmBackend.imports),
    flows=("decomposed",),
    schemes=("int8",),
    accepts=accepts,
    runtime=None,  # a bundle calls its library with the model's own arrays
)
