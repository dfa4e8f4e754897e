"""Whose bug a reduced failure is."""

from collections.abc import Callable

from quantfuzz.converters import BUILT_IN
from quantfuzz.generators.case import Case
from quantfuzz.generators.roundtrips import ROUNDTRIPS
from quantfuzz.job import ONNX_EXPORT
from quantfuzz.loading import Profile
from quantfuzz.verdict import Verdict

ONNX_EXPORTER = "onnx-exporter"

# The package whose version a component's bugs depend on.
PACKAGES = {
    "pytorch-kernel": "torch",
    "pytorch-quantizer": "torch",
    "pytorch-serializer": "torch",
    ONNX_EXPORTER: "torch",
    "tvm-frontend": "apache-tvm",
    "tvm-compiler": "apache-tvm",
    "tvm-serializer": "apache-tvm",
    "onnxruntime": "onnxruntime",
}

# The verdict of another built-in converter, with these options, on the same case.
SecondOpinion = Callable[[str, dict[str, str]], Verdict]


def component(case: Case, verdict: Verdict, profile: Profile, ask: SecondOpinion | None) -> str:
    """Without `ask`, the stage alone decides."""
    if verdict.name == "roundtrip-changed":
        return "pytorch-serializer"
    if verdict.name == "reference-bug":
        return "pytorch-quantizer" if verdict.stage == "quantize" else "pytorch-kernel"
    if verdict.stage == ONNX_EXPORT:
        return ONNX_EXPORTER
    if (built_in := profile.built_in) is None:
        return profile.name
    if ask and built_in.uses_onnx and _is_the_exporters(verdict, profile, ask):
        return ONNX_EXPORTER
    if built_in.uses_tvm:
        if ask and any(ROUNDTRIPS[name].place == "tvm" for name in case.roundtrips):
            return "tvm-serializer"
        failed_after_import = verdict.name != "mismatch" and verdict.stage in ("compile", "run")
        cheapest = ask(profile.name, {**case.options, "build": "quick"}) if ask else verdict
        if failed_after_import or cheapest.name != verdict.name:
            return "tvm-compiler"
    return built_in.component


def _is_the_exporters(verdict: Verdict, profile: Profile, ask: SecondOpinion) -> bool:
    """Unoptimized onnxruntime reads a file as its standard says, unless TVM shows otherwise."""
    plain = ask("onnxruntime", {"optimize": "false"})
    # A file that onnxruntime can load is valid, even if it then cannot run it.
    if plain.name != verdict.name or (plain.name == "crash" and plain.stage != "import"):
        return False
    if profile.name != "onnxruntime" or BUILT_IN["tvm-onnx"].why_unavailable():
        return True
    return ask("tvm-onnx", {"build": "quick"}).name not in ("pass", "inconclusive")
