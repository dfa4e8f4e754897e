"""Each converter as lines for repro.py. They define `run`, given `model` and `inputs`."""

from collections.abc import Mapping
from pathlib import Path

from quantfuzz import _compat
from quantfuzz.converters import BUILT_IN, gpu_snippets, target_names
from quantfuzz.generators.case import Case
from quantfuzz.generators.flows import FLOWS
from quantfuzz.generators.recipes import export_call, trace_call
from quantfuzz.settings import Settings

Snippet = tuple[list[str], list[str]]  # imports, and the conversion

_TVM = ["import tvm", "from tvm import relax"]
_TVM_ROUNDTRIPS = {
    "tvm_json": ["module = tvm.ir.load_json(tvm.ir.save_json(module))"],
    "tvm_script": ["module = tvm.script.from_source(module.script(show_meta=True))"],
}


def conversion(case: Case, settings: Settings, stage: str = "run") -> Snippet:
    """`stage` is that of the failure. A build for a GPU goes no further than that needs."""
    options = {**case.options, **settings.options}
    if settings.converter == "onnxruntime":
        return _onnxruntime(case, options)
    frontends = {"qrelax": _qrelax, "tvm-onnx": _tvm_onnx, "tvm-export": _tvm_export}
    if settings.converter not in frontends:
        return _users_own(case, settings, options)
    imports, lines = frontends[settings.converter](case, options)
    if "tvm_library" in case.roundtrips:
        imports.append("import tempfile")
    lines += [line for name in case.roundtrips for line in _TVM_ROUNDTRIPS.get(name, [])]
    set_up: list[str] = []
    if target_names.is_cpu(settings.target):
        built = _cpu_build(settings.target, options.get("build", "stock"))
    else:
        set_up, built = gpu_snippets.build(settings.target, options, stage)
    running = _tvm_running(case) if runs(settings, stage) else []
    return [*_TVM, *imports, *set_up], [*lines, *built, *running]


def runs(settings: Settings, stage: str) -> bool:
    """Whether the conversion defines `run`. A failure to build needs no GPU to be shown."""
    on_cpu = target_names.is_cpu(settings.target)
    return on_cpu or settings.converter not in BUILT_IN or stage in target_names.RUNNING


def _qrelax(case: Case, options: Mapping[str, str]) -> Snippet:
    keywords = ", keep_quantized_weight=False" * (options.get("keep_quantized_weight") == "false")
    keywords += ", dynamic_batch=True" * bool(case.graph.batch)
    return ["import qrelax"], [f"module = qrelax.from_pytorch(model, inputs[0]{keywords})"]


def _program(case: Case) -> str:
    return "program" if "export" in case.roundtrips else export_call(case)


def _onnx_export(case: Case, file: str) -> str:
    names = f"input_names={[f'input{index}' for index in range(len(case.graph.inputs))]}"
    if "decomposed" in FLOWS[case.flow].kin:
        return f"torch.onnx.export({_program(case)}, (), {file}, {names}, external_data=False)"
    return f"torch.onnx.export(model, inputs[0], {file}, {names}, dynamo=False)"


def _onnx_file(case: Case) -> list[str]:
    return ["path = tempfile.mkdtemp() + '/model.onnx'", _onnx_export(case, "path")]


def _tvm_onnx(case: Case, options: Mapping[str, str]) -> Snippet:
    imports = ["import onnx, tempfile", "from tvm.relax.frontend.onnx import from_onnx"]
    return imports, [*_onnx_file(case), "module = from_onnx(onnx.load(path))"]


def _tvm_export(case: Case, options: Mapping[str, str]) -> Snippet:
    from quantfuzz.converters import via_tvm_export

    return ["from tvm.relax.frontend.torch import from_exported_program"], [
        gpu_snippets.source_of(via_tvm_export.convert_qdq),
        f"qdq = dict.fromkeys({via_tvm_export.QDQ_OPS}, convert_qdq)",
        f"module = from_exported_program({_program(case)}, custom_convert_map=qdq)",
    ]


def _cpu_build(name: str, build: str) -> list[str]:
    target = repr("llvm" if name == target_names.CPU else name)
    lines = ["executable = tvm.compile(module, target)"]
    if build == "fused":
        pipeline = "relax_pipeline=relax.get_default_pipeline(target)"
        lines = [f"executable = tvm.compile(module, target, {pipeline})"]
    elif build == "quick":
        target = f"{{**tvm.target.Target({target}).export(), 'opt-level': 0}}"
        context = "with tvm.transform.PassContext(config={'tirx.disable_assert': True}):"
        lines = [context, f"    {lines[0]}"]
    return [f"target, device = tvm.target.Target({target}), tvm.cpu()", *lines]


def _tvm_running(case: Case) -> list[str]:
    library = [
        "executable.export_library(library := tempfile.mkdtemp() + '/model.so')",
        "executable = tvm.runtime.load_module(library)",
    ]
    return [
        *(library if "tvm_library" in case.roundtrips else []),
        "main = relax.VirtualMachine(executable, device)['main']",
        "flat = lambda y: [y.numpy()] if hasattr(y, 'numpy') else [z for x in y for z in flat(x)]",
        "run = lambda *xs: flat(main(*[tvm.runtime.tensor(x, device) for x in xs]))",
    ]


def _onnxruntime(case: Case, options: Mapping[str, str]) -> Snippet:
    level = "ORT_DISABLE_ALL" if options.get("optimize") == "false" else "ORT_ENABLE_ALL"
    return ["import onnxruntime, tempfile"], [
        *_onnx_file(case),
        "options = onnxruntime.SessionOptions()",
        f"options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.{level}",
        "session = onnxruntime.InferenceSession(path, options, ['CPUExecutionProvider'])",
        "def run(*xs):",
        "    feed = {x.name: xs[int(x.name[5:])] for x in session.get_inputs()}",
        "    return tree_leaves(session.run(None, feed))",
    ]


def _users_own(case: Case, settings: Settings, options: Mapping[str, str]) -> Snippet:
    place, _, name = settings.converter.rpartition(":")
    imports = ["import contextlib, importlib, pathlib, runpy, tempfile, types"]
    if place.endswith(".py"):
        file = Path(place).resolve()
        folder, load = file.parent, f"runpy.run_path({str(file)!r})[{name!r}]"
    else:
        folder, load = Path.cwd(), f"getattr(importlib.import_module({place!r}), {name!r})"
    imports += [f"sys.path.append({str(folder)!r})", f"convert = {load}"]
    script = f"model if isinstance(model, torch.jit.ScriptModule) else {trace_call()}"
    return imports, [
        "def spec(x):",
        "    s, z = (x.q_scale(), x.q_zero_point()) if x.is_quantized else (None, None)",
        "    return types.SimpleNamespace(shape=tuple(x.shape), dtype=arrays(x)[0].dtype.name,",
        f"        scale=s, zero_point=z, batch_range={case.graph.batch})",
        "def path(format):",
        "    file = job.workdir / ('model.' + {'torchscript': 'pt'}.get(format, format))",
        f"    if format == 'torchscript': {_compat.jit_name('save')}({script}, str(file))",
        "    if format == 'pt2': torch.export.save(job.exported_program(), file)",
        f"    if format == 'onnx': {_onnx_export(case, 'str(file)')}",
        "    return file",
        "job = types.SimpleNamespace(model=model, example_inputs=inputs[0], path=path,",
        f"    input_specs=tuple(map(spec, tree_leaves(inputs[0]))), target={settings.target!r},",
        f"    options={dict(options)!r}, workdir=pathlib.Path(tempfile.mkdtemp()),",
        f"    stage=contextlib.nullcontext, exported_program=lambda: {_program(case)})",
        "run = convert(job)",
    ]
