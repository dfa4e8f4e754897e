"""The backend `inductor`: torch.compile on the CPU, or AOTInductor's saved package."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from quantfuzz.backends._inductor import inductor_settings, save_package
from quantfuzz.backends._programs import (
    FLOWS,
    on_arrays,
    quantizing_ops,
    with_few_bins,
    with_structure,
)
from quantfuzz.core.backend import BuiltIn
from quantfuzz.core.environment import has_vnni
from quantfuzz.core.errors import SetupError
from quantfuzz.core.job import Job
from quantfuzz.core.settings import Settings
from quantfuzz.core.verdict import Verdict
from quantfuzz.generators.schemes import SCHEMES


def own_quantizer(job: Job) -> Any:
    from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

    is_dynamic = job.options["quantizer"] == "dynamic"
    # Its docs ask for 7-bit activations on a CPU whose sums of two products saturate.
    config = x86.get_default_x86_inductor_quantization_config(
        is_dynamic=is_dynamic, reduce_range=not has_vnni("onednn")
    )
    return x86.X86InductorQuantizer().set_global(with_few_bins(config))


def convert(job: Job) -> Any:
    import torch

    program, folder = job.exported_program(), job.workdir
    settings: dict[str, Any] = {"freezing": job.options["freezing"] == "true"}
    if job.options["vectors"] != "widest":
        settings["cpp.simdlen"] = int(job.options["vectors"])
    args, kwargs = program.example_inputs
    if "aoti_package" in job.options:
        with job.stage("aoti_package"), inductor_settings(folder, settings):
            compiled = save_package(program, folder / "model.pt2")
    else:
        torch.compiler.reset()
        with job.stage("compile"), inductor_settings(folder, settings):
            # The module's hooks would hide any error behind one of Dynamo's.
            compiled = torch.compile(program.module().forward, fullgraph=True, dynamic=False)
            compiled(*args, **kwargs)
        job._left_out(*_in_aten(folder))
    compiled = inductor_settings(folder, settings)(compiled)  # it may compile again
    return on_arrays(program, with_structure(program, compiled))


def _in_aten(folder: Path) -> list[str]:
    """The ops for which the generated code calls PyTorch's own kernel."""
    code = "".join(file.read_text() for file in folder.glob("??/*.py"))
    return re.findall(r"= torch\.ops\.(?:aten|quantized_decomposed|torchao)\.(\w+)", code)


def accepts(node: Any) -> bool:
    """By lowering.py and decomposition.py. It leaves the rest to PyTorch's own kernels."""
    is_3d_area = node.args.get("mode") == "area" and len(node.shapes[0]) == 5
    is_lowered = not (node.op in ("embedding_bag", "adaptive_avg_pool3d") or is_3d_area)
    return is_lowered and quantizing_ops(node) <= {"tensor", "axis", "choose", "affine", "int_mm"}


@cache
def _warm_up() -> None:
    """The first compile probes g++ and precompiles a header, which is no case's time."""
    import torch

    with inductor_settings(None, {}):
        try:
            torch.compile(torch.nn.ReLU().forward)(torch.ones(64))
        except RuntimeError as error:
            cause = str(error).splitlines()[0]
            raise SetupError(f"torch.compile does not work here ({cause}); install g++") from None


@dataclass(frozen=True, kw_only=True)
class Inductor(BuiltIn):
    def check(self, settings: Settings) -> None:
        super().check(settings)
        _warm_up()

    def component(self, verdict: Verdict, needs: Sequence[str] = ()) -> str:
        if verdict.stage == "quantize":
            return "inductor-quantizer"
        return "inductor-aot" if "aoti_package" in (verdict.stage, *needs) else "inductor"


BACKEND = Inductor(
    name="inductor",
    convert=convert,
    summary="torch.compile on the CPU, and AOTInductor",
    package="torch",
    extra="inductor",
    needs={"torchao": "torchao"},
    imports=("torch._inductor.compile_fx",),
    flows=FLOWS,
    schemes=tuple(SCHEMES),
    accepts=accepts,
    own_quantizer=own_quantizer,
    dynamic_option=("quantizer", "dynamic"),
    roundtrips=("aoti_package",),
    options={
        "freezing": ("false", "true", "true", "true"),
        "vectors": ("widest", "widest", "widest", "1"),
        "quantizer": ("static", "static", "dynamic"),
    },
    defaults={"freezing": "true", "vectors": "widest", "quantizer": "static"},
)
