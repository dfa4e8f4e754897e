"""Writes repro.py: the claim, and then the shortest script that shows it.

No text from a case reaches it but numbers and checked names. The user's goes through repr().
"""

import re
from collections.abc import Iterator

from quantfuzz import _compat
from quantfuzz.core import environment, markup
from quantfuzz.core.backend import Backend
from quantfuzz.core.job import Runner
from quantfuzz.core.settings import Settings
from quantfuzz.core.stages import RELEASE, TIMEOUT
from quantfuzz.core.targets import is_cpu
from quantfuzz.core.verdict import ONE_STEP, OVERWRITTEN, VALUES, Verdict
from quantfuzz.findings import repro_check, repro_conversion, repro_model, repro_runtime
from quantfuzz.findings.corpus import Entry
from quantfuzz.findings.failure import Failure
from quantfuzz.findings.repro_model import literal
from quantfuzz.generators.flows import FLOWS
from quantfuzz.generators.script import imports_for
from quantfuzz.runners.places import Shipment

START_UP_SECONDS = 60  # for imports, which a worker had already done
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
_STANDARD = (
    *("base64", "contextlib", "gc", "importlib.util", "pathlib", "platform", "runpy", "signal"),
    *("tempfile", "types", "zlib"),
)


def write(
    entry: Entry, failure: Failure, settings: Settings, backend: Backend, runner: Runner | None
) -> str:
    """Write the script that builds the model, converts it and runs it, here or on that runner."""
    has_quantizer = bool(backend.quantizer) and FLOWS[failure.case.flow].exports
    set_up, conversion = list[str](), list[str]()
    # A quantized file has to be run to show its values.
    runs_file = FLOWS[failure.case.flow].file and failure.verdict.bounds is not None
    if failure.needs_converter and (failure.verdict.stage != "quantize" or runs_file):
        set_up, conversion = repro_conversion.of_case(failure, settings, backend, runner)
    if has_quantizer:
        set_up = [*repro_conversion.quantizer(failure.case, settings, backend), *set_up]
    body = "\n".join(_body(failure, conversion, has_quantizer, on_one_input=bool(runner)))
    imports = [*imports_for(body), *[_compat.IMPORT_TREE_LEAVES, _ARRAYS] * ("arrays(" in body)]
    how = "To use another Python there, give its command as the arguments." * bool(runner)
    is_the_vendors = has_quantizer or bool(FLOWS[failure.case.flow].file)
    telemetry = [_NO_TELEMETRY] * (failure.needs_converter or is_the_vendors)
    return _script(
        _claim(entry, "torch", how),
        [*telemetry, *imports, *set_up],
        body,
        failure.verdict,
        settings,
    )


def write_for_runtime(
    entry: Entry,
    failure: Failure,
    settings: Settings,
    backend: Backend,
    runner: Runner | None,
    shipment: Shipment,
) -> str | None:
    """Write the script that holds the converted file, if the failure can be shown in that way."""
    if not (parts := repro_runtime.lines(shipment, failure.verdict, runner)):
        return None
    set_up = [_NO_TELEMETRY, "import numpy as np", repro_conversion.run_half_text(backend)]
    if entry.machine:
        set_up.insert(0, f"assert platform.machine() == {entry.machine!r}, 'It needs that CPU.'")
    how = f"Run it there: {runner.command} - < repro.py" if runner else ""
    body = "\n".join([*parts[0], _UNDER_TEST, *parts[1]])
    return _script(_claim(entry, "", how), set_up, body, failure.verdict, settings)


def write_for_piece(
    entry: Entry,
    verdict: Verdict,
    settings: Settings,
    set_up: list[str],
    model: list[str],
    test: list[str],
) -> str:
    """Write the script for a piece of a user's model, from the lines that make and that test it."""
    body = "\n".join([*model, _UNDER_TEST, *test])
    arrays = [_compat.IMPORT_TREE_LEAVES, _ARRAYS] * ("arrays(" in body)
    imports = [_NO_TELEMETRY, "import numpy as np", *["import torch"] * ("torch." in body), *arrays]
    return _script(_claim(entry, "", ""), [*imports, *set_up], body, verdict, settings)


def _script(claim: str, set_up: list[str], body: str, verdict: Verdict, settings: Settings) -> str:
    if supervisor := list(_supervisor(verdict, settings)):
        released = ["del run", "gc.collect()"] * (verdict.stage == RELEASE)
        body = "\n".join([body, *released, f"sys.exit({_FIXED})"])
    hook = f"(sys.__excepthook__(*error), os._exit({_BROKEN if supervisor else 2}))"
    lines = [*supervisor, f"sys.excepthook = lambda *error: {hook}", *dict.fromkeys(set_up), body]
    text = "\n".join(line for line in "\n".join(lines).splitlines() if line)
    standard = [x for x in _STANDARD if re.search(rf"(?<![\w.]){x.partition('.')[0]}\.", text)]
    return f"{claim}\nimport {', '.join(sorted(['os', 'sys', *standard]))}\n{text}\n"


def _claim(entry: Entry, package: str, how: str) -> str:
    own = {package: [environment.version(package) or ""]} if package else {}
    versions = [f"{name} {' and '.join(seen)}" for name, seen in {**own, **entry.seen_on}.items()]
    notes = [note for note in entry.notes if note.startswith(("The result is", "It shows"))]
    statuses = "Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."
    seen = f"Seen on {', '.join(versions)}. " * bool(versions)
    lines = [" ".join([f"{entry.component}: {entry.title}.", *notes]), seen + statuses, how]
    text = "\n".join(" ".join(markup.visible(line).split()) for line in lines if line)
    return '"""{}"""'.format(text.replace("\\", "\\\\").replace('"', '\\"'))


def _body(
    failure: Failure, conversion: list[str], has_quantizer: bool, on_one_input: bool
) -> list[str]:
    case, verdict = failure.case, failure.verdict
    is_pytorchs_run = verdict.name == "reference-bug" and verdict.stage == "reference"
    if is_pytorchs_run and (plain := repro_model.unwrapped(case)):
        return [*plain[0], _UNDER_TEST, *plain[1], *_of_pytorch(failure, is_unwrapped=True)]
    set_up, quantizing, roundtrips = repro_model.model_text(case, has_quantizer)
    if verdict.stage == "quantize" and verdict.bounds is None:
        return [*set_up, _UNDER_TEST, *quantizing]
    if verdict.stage == "quantize" and not conversion:
        result = _output(failure, f"model(*inputs[{verdict.sample}])")
        compared = repro_check.comparison(verdict, "in_float", verdict.expected)
        return [
            *set_up,
            f"in_float = {result}",
            _UNDER_TEST,
            *quantizing,
            f"got = {result}",
            *compared,
        ]
    many = case.graph.sample_count > 1 and not on_one_input  # A runner starts anew for each call.
    if any("torch.jit" in line for line in (*set_up, *roundtrips)):
        quantizing.append(_UNOPTIMIZED)

    def on_inputs(call: str) -> str:
        """A failure may need the calls before its own."""
        on_each = f"[{call.format('args')} for args in inputs][{verdict.sample}]"
        return on_each if many else call.format(f"inputs[{verdict.sample}]")

    lines, call = [*set_up, *quantizing], on_inputs("model(*{})")
    if is_pytorchs_run:
        return [*lines, _UNDER_TEST, f"result = {call}", *_of_pytorch(failure, is_unwrapped=False)]
    if not failure.needs_converter:
        if verdict.symptom != VALUES:
            return [*lines, _UNDER_TEST, *roundtrips, call]
        same = f"torch.testing.assert_close({call}, before, rtol=0, atol=0, equal_nan=True)"
        return [*lines, f"before = {call}", _UNDER_TEST, *roundtrips, same]
    lines += [*roundtrips, _UNDER_TEST, *conversion]
    if not (conversion and conversion[-1].startswith("run = ")):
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
        if flow.file and verdict.expected is not None:  # No PyTorch model computes that.
            form = f"{verdict.expected.shape}, {verdict.expected.dtype.name!r}"
            lines.append(f"got = {outputs}[{verdict.output}]")
            return [*lines, f"assert (got.shape, got.dtype.name) == ({form}), got"]
        lines += [
            f"got, right = {outputs}, arrays({call})",
            "assert isinstance(got, (list, tuple))",
        ]
        lines.append(f"assert {forms('got')} == {forms('right')}, (got, right)")
        is_values = verdict.symptom in (VALUES, ONE_STEP)  # of a failure that did not repeat
        return [*lines, *["torch.testing.assert_close(list(got), right)"] * is_values]
    source = literal(verdict.expected) if flow.file else _output(failure, call)
    right = source if repro_check.pytorch_is_right(verdict) else None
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


def _supervisor(verdict: Verdict, settings: Settings) -> Iterator[str]:
    """A process that dies or hangs cannot choose its exit status, so its parent does."""
    symptom = verdict.symptom
    # After a kernel's error, a runtime may abort as it frees the GPU's memory.
    on_gpu = verdict.stage == "run" and not is_cpu(settings.target)
    if on_gpu or re.match(rf"SIG|exit |SystemExit|memory$|{TIMEOUT}$", symptom):
        timeout = round(settings.timeout + START_UP_SECONDS * (1 if symptom != TIMEOUT else 1 / 3))
        yield "if child := os.fork():"
        status = "os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])"
        yield f"    sys.exit({{{_FIXED}: 0, {_BROKEN}: 2}}.get({status}, 1))"
        yield f"signal.alarm({timeout})"
    if symptom == "memory":
        yield "import resource"
        yield f"resource.setrlimit(resource.RLIMIT_DATA, ({settings.memory} << 20,) * 2)"
