"""The declaration that all TVM backends share: builds, refusals and blame. It imports no TVM."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from quantfuzz.core.backend import BuiltIn, Options
from quantfuzz.core.targets import CPU
from quantfuzz.core.verdict import Verdict

TVM = {"tvm": "apache-tvm"}
_RUNTIME = Path(__file__).with_name("runtime.py")
# The quick build is eight times faster, but leaves LLVM's optimizer and TVM's fusion untested.
BUILDS = (*["quick"] * 30, "stock", "fused")

# TVM's frontends have no one exception for declining. These are the ways in which they word it.
_REFUSAL = re.compile(
    r"unsupported|not (\w+ )?(supported|implemented)|(only|not) .*support|supported only"
    r"|statically (known|typed)|requires known|cannot be proven|broadcast symbolic|cannot handle"
    r"|must be a constant|for relax frontend|is deprecated|expects 2d or 4d|only accepts"
    r"|use -1 in expand|could not be inferred",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class TvmBackend(BuiltIn):
    frontend: str = "tvm-frontend"  # whose bug a wrong import is
    package: str = "apache-tvm"
    needs: Mapping[str, str] = field(default_factory=TVM.copy)
    imports: tuple[str, ...] = ("tvm.relax", "quantfuzz.backends._tvm.building")
    options: Options = field(default_factory=lambda: {"build": BUILDS})
    defaults: Mapping[str, str] = field(default_factory=lambda: {"build": "stock"})
    undrawn: Options = field(default_factory=lambda: {"schedule": ("default", "simple")})
    roundtrips: tuple[str, ...] = ("tvm_json", "tvm_script", "tvm_library")
    runtime: Path | None = _RUNTIME

    def absence(self, target: str) -> str | None:
        from quantfuzz.backends._tvm import setup

        return setup.absence(target)

    def bundle_host(self, target: str) -> dict[str, str]:
        from quantfuzz.backends._tvm import setup

        return setup.bundle_host(target)

    def runs_in(self, stage: str) -> bool:
        return stage in ("tvm_library", "load", "run")

    def is_refusal(self, error: BaseException, stage: str) -> bool:
        worded = not isinstance(error, KeyError | AttributeError) and _REFUSAL.search(str(error))
        is_internal = type(error).__name__ == "InternalError"
        declined = isinstance(error, NotImplementedError) or (bool(worded) and not is_internal)
        return stage == "import" and declined

    def component(self, verdict: Verdict, needs: Sequence[str] = ()) -> str:
        if verdict.stage in self.roundtrips or set(needs) & set(self.roundtrips):
            return "tvm-serializer"
        after_import = verdict.name != "mismatch" and verdict.stage not in ("convert", "import")
        # A failure that the CPU shares has been moved there, so the import is right.
        is_compiler = after_import or "build" in needs or verdict.target != CPU
        return "tvm-compiler" if is_compiler else self.frontend

    def package_of(self, component: str) -> str | None:
        return TVM["tvm"] if component.startswith("tvm") else None

    def notes(self, seen: Mapping[str, str], failing: Options | None) -> list[str]:
        if seen["build"] == "stock":
            return ["It was seen under the stock build."]
        stock = "could not be confirmed under the stock one"
        if failing is not None:
            shows = "stock" in failing.get("build", ["stock"])
            stock = f"the stock build {'shows it too' if shows else 'does not show it'}"
        return [f"It was seen under the {seen['build']} build, and {stock}."]
