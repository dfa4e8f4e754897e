"""The declaration that all TVM backends share: builds, refusals and blame. It imports no TVM."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from quantfuzz.backends._tvm import builds, narrowing
from quantfuzz.core.backend import Build, BuildTrials, BuiltIn, Options
from quantfuzz.core.errors import SetupError
from quantfuzz.core.settings import Settings
from quantfuzz.core.targets import CPU
from quantfuzz.core.verdict import Verdict

TVM = {"tvm": "apache-tvm"}
_RUNTIME = Path(__file__).with_name("runtime.py")
OPTIONS = {"build": builds.BUILDS, "llvm": builds.LEVELS}
DEFAULTS = {"build": "stock", "llvm": builds.STOCK_LEVEL}
_BUILDS_WITH = {
    "passes": ("optimized", "scheduled"),
    **dict.fromkeys(("candidate", "trace", "step"), ("scheduled",)),
}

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
    options: Options = field(default_factory=OPTIONS.copy)
    defaults: Mapping[str, str] = field(default_factory=DEFAULTS.copy)
    build_keys: tuple[str, ...] = builds.KEYS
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
        after_import = verdict.name != "mismatch" and verdict.stage not in (
            "convert",
            "import",
            "optimize",
        )
        # A failure that the CPU shares has been moved there, so the import is right.
        is_compiler = after_import or not OPTIONS.keys().isdisjoint(needs) or verdict.target != CPU
        return "tvm-compiler" if is_compiler else self.frontend

    def package_of(self, component: str) -> str | None:
        return TVM["tvm"] if component.startswith("tvm") else None

    def check(self, settings: Settings) -> None:
        super().check(settings)
        options = settings.options
        for key in options.keys() & _BUILDS_WITH.keys():
            if options.get("build") not in _BUILDS_WITH[key]:
                raise SetupError(f"the option {key} needs build={' or '.join(_BUILDS_WITH[key])}")

    def why_invalid(self, options: Build) -> str | None:
        return builds.why_invalid(options)

    def completed(self, build: Build, rng: Random | None = None) -> Build:
        return builds.completed(build, rng)

    def simplify(self, build: Build, trials: BuildTrials) -> None:
        narrowing.simplify(build, trials)

    def pinpoint(self, build: Build, trials: BuildTrials) -> list[str]:
        return narrowing.pinpoint(build, trials)

    def needed_traits(self, build: Build) -> list[str]:
        return narrowing.needs(build)

    def notes(self, seen: Build, reduced: Build | None) -> list[str]:
        if builds.name(seen) == "stock":
            return ["It was seen under the stock build."]
        stock = "could not be confirmed under the stock one"
        if reduced is not None:
            shows = builds.name(reduced) == "stock" and builds.level(reduced) == builds.STOCK_LEVEL
            stock = f"the stock build {'shows it too' if shows else 'does not show it'}"
        return [f"It was seen under the {builds.name(seen)} build, and {stock}."]
