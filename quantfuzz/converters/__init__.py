"""The built-in converters. This table imports none of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec

from quantfuzz.converters import gpu_pipelines
from quantfuzz.errors import SetupError
from quantfuzz.settings import Settings

# The quick build is eight times faster, but leaves LLVM's optimizer and TVM's fusion untested.
_BUILDS = (*["quick"] * 30, "stock", "fused")
_NEVER_DRAWN = {gpu_pipelines.OPTION: (gpu_pipelines.DEFAULT, gpu_pipelines.SIMPLE)}
_REMEDIES = {"tvm": "apache-tvm"}


@dataclass(frozen=True)
class BuiltIn:
    module: str
    summary: str
    needs: tuple[str, ...]
    component: str  # whose bug a wrong import is
    # Values of options that cases draw from. The first of each is the cheapest.
    variants: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def uses_tvm(self) -> bool:
        return "tvm" in self.needs

    @property
    def uses_onnx(self) -> bool:
        return "onnx" in self.needs

    def why_unavailable(self) -> str | None:
        missing = [_REMEDIES.get(name, name) for name in self.needs if not find_spec(name)]
        return f"it needs {' '.join(missing)}; install that with pip" if missing else None

    def check(self, settings: Settings) -> None:
        """Raises SetupError for options or a target that it does not have."""
        options = {**self.variants, **(_NEVER_DRAWN if self.uses_tvm else {})}
        for key, value in settings.options.items():
            if key not in options:
                raise SetupError(f"unknown option {key!r}; choose from {', '.join(options)}")
            if value not in options[key]:
                values = ", ".join(dict.fromkeys(options[key]))
                raise SetupError(f"unknown value {value!r} of option {key}; choose from {values}")
        if self.uses_tvm:
            from quantfuzz.converters import tvm_targets

            tvm_targets.resolve(settings.target)
        elif settings.target != "cpu":
            raise SetupError(f"{settings.converter} runs only with --target cpu")


BUILT_IN = {
    "qrelax": BuiltIn(
        "quantfuzz.converters.via_qrelax",
        "the bundled converter",
        ("tvm",),
        "qrelax",
        {"build": _BUILDS, "keep_quantized_weight": ("true", "true", "false")},
    ),
    "tvm-onnx": BuiltIn(
        "quantfuzz.converters.via_tvm_onnx",
        "PyTorch's ONNX exporter, then TVM's from_onnx",
        ("tvm", "onnx", "onnxscript", "onnxruntime"),
        "tvm-frontend",
        {"build": _BUILDS},
    ),
    "tvm-export": BuiltIn(
        "quantfuzz.converters.via_tvm_export",
        "TVM's from_exported_program, given quantize and dequantize",
        ("tvm",),
        "tvm-frontend",
        {"build": _BUILDS},
    ),
    "onnxruntime": BuiltIn(
        "quantfuzz.converters.via_onnxruntime",
        "PyTorch's ONNX exporter, then onnxruntime",
        ("onnx", "onnxscript", "onnxruntime"),
        "onnxruntime",
        {"optimize": ("false", "true", "true")},
    ),
}
