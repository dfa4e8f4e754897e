"""Whose bug a reduced failure is."""

from collections.abc import Callable

from quantfuzz.converters import BUILT_IN
from quantfuzz.converters.target_names import CPU, CUDA_COMPILE, LOAD, SCHEDULE
from quantfuzz.generators.case import Case
from quantfuzz.generators.roundtrips import ROUNDTRIPS
from quantfuzz.job import ONNX_EXPORT
from quantfuzz.loading import Profile
from quantfuzz.verdict import Verdict

ONNX_EXPORTER, TVM_COMPILER = "onnx-exporter", "tvm-compiler"

_AFTER_IMPORT = (SCHEDULE, "compile", CUDA_COMPILE, LOAD, "run")

# The package whose version a component's bugs depend on.
PACKAGES = {
    "pytorch-kernel": "torch",
    "pytorch-quantizer": "torch",
    "pytorch-serializer": "torch",
    ONNX_EXPORTER: "torch",
    "tvm-frontend": "apache-tvm",
    TVM_COMPILER: "apache-tvm",
    "tvm-serializer": "apache-tvm",
    "onnxruntime": "onnxruntime",
}

# The verdict of another built-in converter, with these options, on the same case.
SecondOpinion = Callable[[str, dict[str, str]], Verdict]


def by_stage(verdict: Verdict, profile: Profile) -> str:
    """For a failure that cannot be tried on other converters or builds."""
    if verdict.name == "roundtrip-changed":
        return "pytorch-serializer"
    if verdict.name == "reference-bug":
        return "pytorch-quantizer" if verdict.stage == "quantize" else "pytorch-kernel"
    if verdict.stage == ONNX_EXPORT:
        return ONNX_EXPORTER
    if (built_in := profile.built_in) is None:
        return profile.name
    failed_after_import = verdict.name != "mismatch" and verdict.stage in _AFTER_IMPORT
    return TVM_COMPILER if built_in.uses_tvm and failed_after_import else built_in.component


def component(case: Case, verdict: Verdict, profile: Profile, ask: SecondOpinion) -> str:
    suspect, built_in = by_stage(verdict, profile), profile.built_in
    if built_in is None or suspect not in (built_in.component, TVM_COMPILER):
        return suspect
    # A failure that the CPU shares has been moved there, so the file and its import are right.
    on_cpu = verdict.target == CPU
    if on_cpu and built_in.uses_onnx and _is_the_exporters(verdict, profile, ask):
        return ONNX_EXPORTER
    if not built_in.uses_tvm:
        return suspect
    if any(ROUNDTRIPS[name].place == "tvm" for name in case.roundtrips):
        return "tvm-serializer"
    if suspect == TVM_COMPILER or not on_cpu:
        return TVM_COMPILER
    cheapest = ask(profile.name, {**case.options, "build": "quick"})
    return suspect if cheapest.name == verdict.name else TVM_COMPILER


def of_one_build(component: str, profile: Profile) -> str:
    """Whose bug it is, given that another build of the same module is right."""
    built_in = profile.built_in
    is_the_frontend = built_in and built_in.uses_tvm and component == built_in.component
    return TVM_COMPILER if is_the_frontend else component


def _is_the_exporters(verdict: Verdict, profile: Profile, ask: SecondOpinion) -> bool:
    """Unoptimized onnxruntime reads a file as its standard says, unless TVM shows otherwise."""
    plain = ask("onnxruntime", {"optimize": "false"})
    # A file that onnxruntime can load is valid, even if it then cannot run it.
    if plain.name != verdict.name or (plain.name == "crash" and plain.stage != "import"):
        return False
    if profile.name != "onnxruntime" or BUILT_IN["tvm-onnx"].why_unavailable():
        return True
    return ask("tvm-onnx", {"build": "quick"}).name not in ("pass", "inconclusive")
