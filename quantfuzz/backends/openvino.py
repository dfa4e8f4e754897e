"""The backend `openvino`: its CPU plugin in float32, from an exported program or an ONNX file."""

from collections.abc import Mapping, Sequence
from typing import Any

from quantfuzz.backends import _onnx
from quantfuzz.backends._files.openvino import FORMAT
from quantfuzz.backends._programs import FLOWS, quantizing_ops, reorder_inputs
from quantfuzz.backends._runtimes import runtime
from quantfuzz.backends._unfolding import unfold
from quantfuzz.core.backend import Backend
from quantfuzz.core.builds import Build
from quantfuzz.core.environment import Packages
from quantfuzz.core.halves import ConversionScript, Converted
from quantfuzz.core.job import Job
from quantfuzz.core.verdict import Verdict
from quantfuzz.generators.schemes import SCHEMES

_RUNTIME = runtime("openvino")
# It strips the Q/DQ pairs of int16, and moves the casts of half precision.
_IN_FLOAT32 = ("int16", "float16", "bfloat16")


def convert(job: Job) -> Converted:
    (script := ConversionScript(job)).need("import openvino as ov", "import torch")
    if job.options["source"] == "onnx":
        script.given("onnx_file")
        script.run("import", "converted = ov.convert_model(onnx_file)")
        names = (min(x.names, key=lambda n: n[:5] != "input") for x in script["converted"].inputs)
        places = [int(name[5:]) for name in names]  # The exporter drops inputs that are not used.
    else:
        unfold(script, "convert", "OpenVINO")
        script.run("convert", "source = torch.export.export(unfolded, arguments)")
        script.run("import", "converted = ov.convert_model(source)")
        arguments, count = script["arguments"], len(script["converted"].inputs)
        places = list(range(len(arguments)))[
            -count:
        ]  # It drops the first input, if that is unused.
        if job.options["shapes"] == "static":
            shapes = {at: list(arguments[place].shape) for at, place in enumerate(places)}
            script.run("import", f"converted.reshape({shapes})")
    reorder_inputs(script, places)
    if "openvino_ir" in job.options or not script.runs_here:
        script.given("folder")
        save = "ov.save_model(converted, file := folder + '/converted.xml', compress_to_fp16=False)"
        read = "ov.Core().read_model(file)" if script.runs_here else "file"
        script.run("openvino_ir", save, f"converted = {read}")
    return script.result(_RUNTIME, "compile", mode=job.options["mode"])


def accepts(node: Any, source: str) -> bool:
    if source == "onnx":
        wraps = "circular" in (node.args.get("mode"), node.args.get("padding_mode"))
        return _onnx.is_exportable(node) and not wraps
    # Its table for exported programs has no other quantizing ops, and no float8.
    has_float8 = any(x.dtype.startswith("float8") for x in node.schemes)
    is_known = quantizing_ops(node) <= {"tensor", "axis"} and not has_float8
    return is_known and not node.args.get("divisor_override") and node.args.get("mode") != "max"


_STATED_LIMITS = (
    "No conversion rule found for operations",
    "do not support divisor_override",
    "Only sum and mean mode supported",
    "Unsupported padding mode",
)


def _allowances(options: Build) -> Mapping[str, Any]:
    return {"fake_quantize": True}  # Both frontends make a FakeQuantize of each quantize.


def _declines(error: BaseException, stage: str) -> bool:
    is_too_new = "from unsupported opset" in str(error)  # for the release on a runner
    return is_too_new or (stage == "import" and any(x in str(error) for x in _STATED_LIMITS))


def _blame(verdict: Verdict, needs: Sequence[str]) -> str:
    if "openvino_ir" in (verdict.stage, *needs):
        return "openvino-serializer"
    return "openvino-frontend" if verdict.stage == "import" else "openvino-cpu"


BACKEND = Backend(
    name="openvino",
    convert=convert,
    runtime=_RUNTIME,
    file=FORMAT,
    summary="OpenVINO on the CPU in float32, from the exported program or from ONNX",
    packages=Packages(
        own="openvino",
        needs={"openvino": "openvino", **_onnx.NEEDS},
        extra="openvino",
        imports=_onnx.IMPORTS,
        runtime="openvino",
    ),
    flows=FLOWS,
    schemes=tuple(name for name in SCHEMES if name not in _IN_FLOAT32),
    accepts=accepts,
    probes=True,
    onnx_options={"source": "onnx"},
    roundtrips=("openvino_ir",),
    options={
        "source": ("program", "onnx"),
        "mode": ("accuracy", "performance", "performance"),
        "shapes": ("static", "static", "dynamic"),
    },
    leading=("source",),
    defaults={"source": "program", "mode": "performance", "shapes": "static"},
    allowances=_allowances,
    declines=_declines,
    blame=_blame,
)
