"""The backend `litert`: litert-torch's file, on LiteRT's reference kernels or XNNPACK."""

from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from typing import Any

from quantfuzz.backends import _tflite
from quantfuzz.backends._programs import with_few_bins
from quantfuzz.backends._tflite import interpreter, signature_of
from quantfuzz.backends._unfolding import rewrites_of, shielded, with_float_ends, with_float_weights
from quantfuzz.core.backend import Build, BuiltIn
from quantfuzz.core.job import Job
from quantfuzz.core.verdict import Verdict


def own_quantizer(job: Job) -> Any:
    from litert_torch.quantize import pt2e_quantizer

    is_per_channel = job.options["quantizer"] == "per_channel"
    config = pt2e_quantizer.get_symmetric_quantization_config(is_per_channel=is_per_channel)
    return pt2e_quantizer.PT2EQuantizer().set_global(with_few_bins(config))


def convert(job: Job) -> Any:
    import litert_torch
    from litert_torch.quantize.quant_config import QuantConfig

    job._rewrote(partial(rewrites_of, job.exported_program(), "LiteRT", shields=True))
    unfolded = with_float_weights(job.exported_program())
    arguments, adapted = with_float_ends(
        unfolded, job.exported_program(), job.options["layout"], shielded
    )
    quantizer = own_quantizer(job)
    with job.stage("lower"), redirect_stdout(None):
        file = litert_torch.convert(*arguments, quant_config=QuantConfig(pt2e_quantizer=quantizer))
    with job.stage("load"):
        litert = interpreter(file.model_content(), job.options["kernels"])
    if job.options["kernels"] == "xnnpack":
        job._left_out(*_tflite.undelegated(litert))
    return adapted(signature_of(litert))


# It has no lowering of these beside a dequantize, or writes StableHLO that LiteRT does not run.
_NOT_LOWERED = ("lstm", "gru", "embedding_bag", "conv1d", "conv_transpose1d", "conv_transpose3d")


def accepts(node: Any) -> bool:
    if node.op == "softmax" and all(node._grids or [None]):  # its specification fixes that grid
        is_fixed = (node._grids[1].scale, node._grids[1].zero_point) == (1 / 256, -128)
        return is_fixed and _tflite.is_exportable(node)
    is_grouped = node.op == "conv3d" and node.args["groups"] > 1
    return not (node.op in _NOT_LOWERED or is_grouped) and _tflite.is_exportable(node)


# litert-torch writes these with ops that XNNPACK lacks, such as PADV2, GATHER_ND or BROADCAST_TO.
_NEVER_DELEGATED = (
    *("pad", "expand", "interpolate", "embedding", "attention", "conv3d", "max_pool3d"),
    *("avg_pool1d", "avg_pool2d", "avg_pool3d", "elu", "rotary"),
)
_DELEGATED_IN_FLOAT = ("clamp", "hardtanh", "hardswish", "gelu", "div", "matmul", "bmm", "addmm")


def _is_delegated(node: Any) -> bool:
    import numpy as np

    args = node.args
    if node.op in ("max_pool1d", "max_pool2d"):
        is_batched = len(node.shapes[0]) == int(node.op[-2]) + 2
        is_padded = args["ceil_mode"] or np.any(args["padding"])
        return is_batched and not is_padded and np.max(args["dilation"]) == 1
    if node.op == "slice":
        return bool(args["step"] == 1)
    if node.op.startswith("adaptive"):
        return bool(np.all(np.array(args["output_size"]) == 1))  # which is a mean
    return node.op not in _NEVER_DELEGATED and not (node.op in _DELEGATED_IN_FLOAT and node.schemes)


_STATED_LIMITS = (
    *("Lowering not found", "opcode 'STABLEHLO_", "not supported by the native TFLite runtime"),
    "data[i] != zero_point",  # its quantized div refuses a divisor of zero
    " output->params.",  # its specification fixes the grids of sigmoid, softmax and tanh
)


@dataclass(frozen=True, kw_only=True)
class Litert(BuiltIn):
    def install_command(self) -> str:
        return _tflite.INSTALL

    def accepts_under(self, options: Build) -> Any:
        """What XNNPACK leaves out runs on the optimized kernels, and is drawn under those."""
        if options["kernels"] != "xnnpack":
            return accepts
        return lambda node: accepts(node) and _is_delegated(node)

    def liberties(self, options: Build) -> Mapping[str, Any]:
        # MultiplyByQuantizedMultiplier rounds twice, first to a half step or finer.
        # XNNPACK's qs8-vcvt rounds the ratio of two scales to a multiple of 2**-8.
        return {"slack": 0.25, "coarse_rescale": options["kernels"] == "xnnpack"}

    def is_refusal(self, error: BaseException, stage: str) -> bool:
        return any(x in str(error) for x in _STATED_LIMITS)

    def component(self, verdict: Verdict, needs: Sequence[str] = ()) -> str:
        if verdict.stage == "quantize":
            return "litert-quantizer"
        return "litert-kernels" if "kernels" in needs else "litert-torch"

    def package_of(self, component: str) -> str | None:
        return "ai-edge-litert" if component == "litert-kernels" else self.package


BACKEND = Litert(
    name="litert",
    convert=convert,
    summary="litert-torch, then LiteRT's reference kernels, its optimized ones or XNNPACK",
    package="litert-torch",
    needs={"litert_torch": "litert-torch"},
    imports=("litert_torch", "ai_edge_litert.interpreter"),
    flows=("decomposed", "pt2e"),
    schemes=("int8",),
    accepts=accepts,
    own_quantizer=own_quantizer,
    options={
        "kernels": ("reference", "optimized", "xnnpack", "xnnpack"),
        "layout": ("channels_first", "channels_last"),
        "quantizer": ("per_tensor", "per_channel"),
    },
    leading=("kernels",),
    defaults={"kernels": "xnnpack", "layout": "channels_first", "quantizer": "per_channel"},
)
