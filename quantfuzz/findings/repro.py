"""Writes repro.py: the claim, and then the shortest script that shows it.

No text from a case reaches it but numbers and checked names. The user's goes through repr().
"""

import re
from collections.abc import Iterator

from quantfuzz import _compat
from quantfuzz.core import environment, markup
from quantfuzz.core.backend import Backend
from quantfuzz.core.settings import Settings
from quantfuzz.core.stages import RELEASE, TIMEOUT
from quantfuzz.core.targets import is_cpu
from quantfuzz.core.verdict import ONE_STEP, OVERWRITTEN, VALUES
from quantfuzz.findings import repro_check, repro_conversion, repro_model
from quantfuzz.findings.corpus import Entry
from quantfuzz.findings.failure import Failure
from quantfuzz.generators.flows import FLOWS
from quantfuzz.generators.script import imports_for

_START_UP_SECONDS = 60  # for imports, which a worker had already done
_FIXED, _BROKEN = 40, 42  # a supervised script's statuses, as a converter may call exit(0)

_UNDER_TEST = "sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug."
_NO_TELEMETRY = (
    "os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None"
)
_UNOPTIMIZED = "(plain := torch.jit.optimized_execution(False)).__enter__()"  # as in a check
_ARRAYS = (
    "arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy()"
    " for x in tree_leaves(tree)]"
)
_STANDARD = ("contextlib", "gc", "importlib.util", "io", "pathlib", "runpy", "tempfile", "types")


def write(entry: Entry, failure: Failure, settings: Settings, backend: Backend) -> str:
    has_quantizer = backend.has_quantizer and FLOWS[failure.case.flow].exports
    set_up, conversion = list[str](), list[str]()
    if failure.needs_converter and failure.verdict.stage != "quantize":
        set_up, conversion = repro_conversion.conversion(failure, settings, backend)
    if has_quantizer:
        own = repro_conversion.quantizer(failure.case, settings, backend)
        set_up = [*own, *(line for line in set_up if line not in own)]
    lines = _body(failure, [x.replace("inputs[0]", "example") for x in conversion], has_quantizer)
    calls = [at for at, line in enumerate(lines) if re.match(r"(\S.*\b)?model\(\*", line)]
    if calls and any("torch.jit" in line for line in lines):
        lines.insert(calls[0], _UNOPTIMIZED)
    imports = [line for line in set_up if line.startswith(("import ", "from "))]
    set_up = [line for line in set_up if line not in imports]
    body = "\n".join([*set_up, *repro_model.without_temporaries(lines)])
    supervisor = list(_supervisor(failure, settings))
    if supervisor:
        released = ["del run", "gc.collect()"] * (failure.verdict.stage == RELEASE)
        body = "\n".join([body, *released, f"sys.exit({_FIXED})"])
    standard = [x for x in _STANDARD if re.search(rf"(?<![\w.]){x.partition('.')[0]}\.", body)]
    if re.search(r"nn\.(Param|Lin|Conv|\w+Norm)", body):  # a check runs without gradients
        body = body.replace("Model().eval()", "Model().eval().requires_grad_(False)")
    imports += [*imports_for(body), *[_compat.IMPORT_TREE_LEAVES] * ("arrays(" in body)]
    imports = [line for line in imports if line.removeprefix("import ") not in ("os", "sys", "io")]
    broken = _BROKEN if supervisor else 2
    head = [
        _claim(entry),
        f"import {', '.join(sorted(['os', 'sys', *standard]))}",
        *supervisor,
        *[_NO_TELEMETRY] * (failure.needs_converter or has_quantizer),
        f"sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit({broken}))",
        *_grouped(imports),
        *[_ARRAYS] * ("arrays(" in body),
    ]
    return "\n".join([*head, body, ""])


def _grouped(imports: list[str]) -> list[str]:
    """One line for the plain imports, and one for each module that names come from."""
    groups: dict[str, dict[str, None]] = {"import ": {}}
    text = "\n".join(imports).replace("from torch import nn", "import torch.nn as nn")
    for line in text.splitlines():
        start, name = re.findall(r"^((?:from \S+ )?import |)(.*)", line)[0]
        groups.setdefault(start or line, {})[name * bool(start)] = None
    return [start + ", ".join(names) for start, names in groups.items() if names]


def _claim(entry: Entry) -> str:
    packages = dict.fromkeys(["torch", *entry.versions])
    versions = [f"{name} {version}" for name in packages if (version := environment.version(name))]
    slips = [note for note in entry.notes if note.startswith("The result is")]
    claim = " ".join([f"{entry.component}: {entry.title}.", *slips])
    claim = " ".join(markup.visible(claim).split()).replace("\\", "\\\\").replace('"', "'")
    statuses = "Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."
    return f'"""{claim}\nSeen on {", ".join(versions)}. {statuses}"""'


def _body(failure: Failure, conversion: list[str], has_quantizer: bool) -> list[str]:
    case, verdict = failure.case, failure.verdict
    is_pytorchs_run = verdict.name == "reference-bug" and verdict.stage == "reference"
    if is_pytorchs_run and (plain := repro_model.unwrapped(case)):
        return [*plain[0], _UNDER_TEST, *plain[1], *_of_pytorch(failure, is_unwrapped=True)]
    set_up, quantizing, roundtrips = repro_model.model_text(case, has_quantizer)
    if verdict.stage == "quantize":
        return [*set_up, _UNDER_TEST, *quantizing]
    many = case.graph.sample_count > 1 or case.graph.batch

    def on_inputs(call: str) -> str:
        """A failure may need the calls before its own."""
        on_each = f"[{call.format('args')} for args in inputs][{verdict.sample}]"
        return on_each if many else call.format("example")

    lines, call = [*set_up, *quantizing], on_inputs("model(*{})")
    if is_pytorchs_run:
        return [*lines, _UNDER_TEST, f"result = {call}", *_of_pytorch(failure, is_unwrapped=False)]
    if not failure.needs_converter:
        if verdict.symptom != VALUES:
            return [*lines, _UNDER_TEST, *roundtrips, call]
        same = f"torch.testing.assert_close({call}, before, rtol=0, atol=0, equal_nan=True)"
        return [*lines, f"before = {call}", _UNDER_TEST, *roundtrips, same]
    lines += [*roundtrips, _UNDER_TEST, *conversion]
    if not any(re.match(r"run = |def run\(", line) for line in conversion):
        return lines
    items, flow = case.graph.inputs, FLOWS[case.flow]
    is_flat = not any(
        case.graph.list_input or x.channels_last or flow.takes_codes(x) for x in items
    )
    outputs = on_inputs("run(*(x.numpy() for x in {}))" if is_flat else "run(*arrays({}))")
    if verdict.symptom == OVERWRITTEN:
        before = on_inputs("arrays({})")
        lines += [f"given = [x.copy() for x in {before}]", "run(*given)"]
        return [
            *lines,
            f"torch.testing.assert_close(given, {before}, rtol=0, atol=0, equal_nan=True)",
        ]
    if verdict.name != "mismatch":
        return [*lines, outputs]
    if verdict.bounds is None:
        forms = "[(x.shape, x.dtype) for x in {}]".format
        lines += [
            f"got, right = {outputs}, arrays({call})",
            "assert isinstance(got, (list, tuple))",
        ]
        lines.append(f"assert {forms('got')} == {forms('right')}, (got, right)")
        is_values = verdict.symptom in (VALUES, ONE_STEP)  # of a failure that did not repeat
        return [*lines, *["torch.testing.assert_close(list(got), right)"] * is_values]
    right = _output(failure, call) if repro_check.pytorch_is_right(verdict) else None
    got = f"got = torch.tensor({outputs}[{verdict.output}])"
    return [*lines, got, *repro_check.comparison(verdict, right, verdict.expected)]


def _output(failure: Failure, result: str) -> str:
    """The wrong output among the model's own, as a plain tensor."""
    graph = failure.case.graph
    if len(graph.outputs) == 1 and graph.container == "tuple" and not graph.returns_codes:
        return result
    return f"torch.tensor(arrays({result})[{failure.verdict.output}])"


def _of_pytorch(failure: Failure, is_unwrapped: bool) -> list[str]:
    verdict = failure.verdict
    if verdict.bounds is None:
        return []
    if verdict.symptom == "shape":
        shape = verdict.bounds[0].shape
        return [f"assert arrays(result)[-1].shape == {shape}, 'the shape of the float op'"]
    if verdict.output is None:
        return ["print('No output shows this bug; replay its case.json.')", "sys.exit(2)"]
    right = repro_check.float_definition(failure) if is_unwrapped else (None, None)
    return [f"got = {_output(failure, 'result')}", *repro_check.comparison(verdict, *right)]


def _supervisor(failure: Failure, settings: Settings) -> Iterator[str]:
    """A process that dies or hangs cannot choose its exit status, so its parent does."""
    verdict, symptom = failure.verdict, failure.verdict.symptom
    # After a kernel's error, a runtime may abort as it frees the GPU's memory.
    on_gpu = verdict.stage == "run" and not is_cpu(settings.target)
    if on_gpu or re.match(rf"SIG|exit |SystemExit|memory$|{TIMEOUT}$", symptom):
        timeout = round(settings.timeout + _START_UP_SECONDS * (1 if symptom != TIMEOUT else 1 / 3))
        yield "if sys.argv[-1] != '--child':"
        yield "    import subprocess"
        command = "[sys.executable, *sys.argv, '--child']"
        yield f"    child = subprocess.run({command}, timeout={timeout})"
        yield f"    sys.exit({{{_FIXED}: 0, {_BROKEN}: 2}}.get(child.returncode, 1))"
    if symptom == "memory":
        yield "import resource"
        yield f"resource.setrlimit(resource.RLIMIT_DATA, ({settings.memory} << 20,) * 2)"
