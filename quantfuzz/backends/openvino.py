"""The backend `openvino`: its CPU plugin in float32, from an exported program or an ONNX file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from quantfuzz.backends import _onnx
from quantfuzz.backends._programs import FLOWS, quantizing_ops
from quantfuzz.backends._unfolding import rewrites_of, with_float_ends, with_float_weights
from quantfuzz.core.backend import Build, BuiltIn
from quantfuzz.core.job import Job
from quantfuzz.core.verdict import Verdict
from quantfuzz.generators.schemes import SCHEMES

# By default it computes in bfloat16 where the CPU has that, and quantizes float activations itself.
_EXACT = {
    "INFERENCE_PRECISION_HINT": "f32",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
    "INFERENCE_NUM_THREADS": 1,
}
# It strips the Q/DQ pairs of int16, and moves the casts of half precision.
_IN_FLOAT32 = ("int16", "float16", "bfloat16")


def convert(job: Job) -> Any:
    import openvino as ov
    import torch

    if job.options["source"] == "onnx":
        source: Any = job.path("onnx")
    else:
        job._rewrote(partial(rewrites_of, job.exported_program(), "OpenVINO"))
        unfolded = with_float_weights(job.exported_program())
        arguments, adapted = with_float_ends(unfolded, job.exported_program(), None)
        source = torch.export.export(*arguments)
    with job.stage("import"):
        graph = ov.convert_model(source)
        kept = slice(-len(graph.inputs), None)  # it drops a program's first input, if unused
        if job.options["source"] == "program" and job.options["shapes"] == "static":
            graph.reshape({at: list(x.shape) for at, x in enumerate(arguments[1][kept])})
    if "openvino_ir" in job.options:
        with job.stage("openvino_ir"):
            ov.save_model(graph, file := job.workdir / "model.xml", compress_to_fp16=False)
            graph = ov.Core().read_model(file)
    with job.stage("compile"):
        config = {**_EXACT, "EXECUTION_MODE_HINT": job.options["mode"].upper()}
        compiled = ov.compile_model(graph, "CPU", config)
    if job.options["source"] == "onnx":  # the exporter drops the inputs that are not used
        places = [int(min(x.names, key=lambda n: n[:5] != "input")[5:]) for x in graph.inputs]
        return lambda *xs: list(compiled([xs[at] for at in places]).to_tuple())
    return adapted(lambda *xs: compiled(xs[kept]).to_tuple())


def accepts(node: Any) -> bool:
    """Its table for exported programs has no other quantizing ops, and no float8."""
    has_float8 = any(x.dtype.startswith("float8") for x in node.schemes)
    is_known = quantizing_ops(node) <= {"tensor", "axis"} and not has_float8
    return is_known and not node.args.get("divisor_override") and node.args.get("mode") != "max"


def _accepts_from_onnx(node: Any) -> bool:
    wraps = "circular" in (node.args.get("mode"), node.args.get("padding_mode"))
    return _onnx.is_exportable(node) and not wraps


_STATED_LIMITS = (
    "No conversion rule found for operations",
    "do not support divisor_override",
    "Only sum and mean mode supported",
    "Unsupported padding mode",
)


@dataclass(frozen=True, kw_only=True)
class Openvino(BuiltIn):
    def accepts_under(self, options: Build) -> Any:
        return _accepts_from_onnx if options["source"] == "onnx" else accepts

    def liberties(self, options: Build) -> Mapping[str, Any]:
        # Both frontends make a FakeQuantize of each quantize.
        return {"fake_quantize": True}

    def is_refusal(self, error: BaseException, stage: str) -> bool:
        return stage == "import" and any(x in str(error) for x in _STATED_LIMITS)

    def component(self, verdict: Verdict, needs: Sequence[str] = ()) -> str:
        if "openvino_ir" in (verdict.stage, *needs):
            return "openvino-serializer"
        return "openvino-frontend" if verdict.stage == "import" else "openvino-cpu"


BACKEND = Openvino(
    name="openvino",
    convert=convert,
    summary="OpenVINO on the CPU in float32, from the exported program or from ONNX",
    package="openvino",
    extra="openvino",
    needs={"openvino": "openvino", **_onnx.NEEDS},
    imports=_onnx.IMPORTS,
    flows=FLOWS,
    schemes=tuple(name for name in SCHEMES if name not in _IN_FLOAT32),
    accepts=accepts,
    reads_onnx=True,
    onnx_options={"source": "onnx"},
    roundtrips=("openvino_ir",),
    options={
        "source": ("program", "onnx"),
        "mode": ("accuracy", "performance", "performance"),
        "shapes": ("static", "static", "dynamic"),
    },
    leading=("source",),
    defaults={"source": "program", "mode": "performance", "shapes": "static"},
)
