"""The backend `tensorrt`: a symmetric int8 reference model, as an engine of TensorRT for RTX."""

from collections.abc import Sequence
from ctypes.util import find_library
from dataclasses import dataclass
from typing import Any

from quantfuzz.backends import _onnx
from quantfuzz.backends._tensorrt import engine_plan, on_the_card, save_with_qdq
from quantfuzz.core.backend import BuiltIn
from quantfuzz.core.errors import SetupError
from quantfuzz.core.job import Job
from quantfuzz.core.targets import CPU
from quantfuzz.core.verdict import Verdict

_LARGEST_WINDOW = 100_000  # of a pool, in its maxKernelDimsProduct


def convert(job: Job) -> Any:
    import onnx
    import tensorrt_rtx_bindings as trt

    batch, folder = job.input_specs[0].batch_range, job.workdir
    with job.stage("export"):
        save_with_qdq(job.model, job.example_inputs, batch is not None, folder / "qdq.onnx")
    with job.stage("import"):
        builder = trt.Builder(logger := trt.Logger(trt.Logger.ERROR))
        parser = trt.OnnxParser(network := builder.create_network(), logger)
        is_parsed = parser.parse_from_file(str(folder / "qdq.onnx"))
    with job.stage("compile"):
        plan = is_parsed and engine_plan(network, builder, int(job.options["level"]), batch)
    with job.stage("export"):
        if not plan:  # it takes some invalid files, and is not to blame for the others
            onnx.checker.check_model(folder / "qdq.onnx", full_check=True)
    with job.stage("import"):
        if not is_parsed:
            raise ValueError(f"{parser.get_error(0).code().name}: {parser.get_error(0).desc()}")
    with job.stage("compile"):
        if not plan:
            raise RuntimeError("TensorRT built no engine")
        (folder / "model.engine").write_bytes(plan)
    with job.stage("load"):
        runtime = trt.Runtime(logger)
        engine = runtime.deserialize_cuda_engine((folder / "model.engine").read_bytes())
        if engine is None:
            raise RuntimeError("TensorRT did not load its engine")
    return on_the_card(trt, runtime, engine)


def accepts(node: Any) -> bool:
    """By the limits that the ONNX exporter, the parser and the builder state."""
    import numpy as np

    op, rank = node.op, len(node.shapes[0])
    is_dilated, is_strided = (np.max(node.args.get(x) or 1) > 1 for x in ("dilation", "stride"))
    if op[-2:] in ("1d", "2d", "3d") and rank != int(op[-2]) + 2:
        return False
    if op.startswith("adaptive") or op == "channel_shuffle":
        return _onnx.has_legacy_form(node)
    if "pool" in op and not _has_plain_windows(node):
        return False
    if "pool" in op or "transpose" in op:
        return not (is_dilated and (is_strided or "pool" in op))
    if op == "softmax":
        return rank > 1
    return op not in ("lstm", "gru") and (rank == 4 or "shuffle" not in op)


def _has_plain_windows(node: Any) -> bool:
    """PyTorch drops a last window that starts in the padding, and the exported file has it."""
    import numpy as np

    sizes, args = np.array(node.shapes[0][2:]), node.args
    kernel = np.broadcast_to(args["kernel_size"], sizes.shape)
    stride, padding = np.array(args["stride"] or kernel), np.array(args["padding"])
    last = -(-(sizes + 2 * padding - kernel) // stride) * stride - padding
    return kernel.prod() < _LARGEST_WINDOW and not (args["ceil_mode"] and any(last >= sizes))


@dataclass(frozen=True, kw_only=True)
class Tensorrt(BuiltIn):
    def absence(self, target: str) -> str | None:
        if target not in (CPU, "cuda"):
            raise SetupError(f"{self.name} builds for any RTX card; drop --target")
        reason = "the engine was built and saved, and not loaded, as there is no NVIDIA driver"
        return None if find_library("cuda") else reason

    def usual_roundtrips(self) -> Sequence[str]:
        return "none", "pickle", "deepcopy", "state_dict"

    def runs_in(self, stage: str) -> bool:
        return stage in ("load", "run")

    def is_refusal(self, error: BaseException, stage: str) -> bool:
        is_stated = str(error).startswith(("UNSUPPORTED", "Unsupported", "Exporting the operator"))
        return stage in ("export", "import") and is_stated

    def component(self, verdict: Verdict, needs: Sequence[str] = ()) -> str:
        if verdict.stage == "export":
            return "onnx-exporter"
        stages = {"import": "parser", "compile": "builder"}
        return f"tensorrt-{stages.get(verdict.stage, 'runtime')}"


BACKEND = Tensorrt(
    name="tensorrt",
    convert=convert,
    summary="a reference model through ONNX, as an engine of TensorRT for RTX",
    package="tensorrt-rtx-cu13-bindings",
    extra="tensorrt",
    needs={"tensorrt_rtx_bindings": "tensorrt-rtx-cu13-bindings", "onnx": "onnx"},
    imports=_onnx.IMPORTS,
    flows=("tensorrt",),
    schemes=("int8",),
    dynamic_batch=True,
    accepts=accepts,
    options={"level": ("3", "0", "1", "5")},
    defaults={"level": "3"},
)
