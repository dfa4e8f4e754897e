"""repro.py: the script that built the failing model, then its conversion and a check.

No text from a case reaches it but numbers and checked names. The user's goes through repr().
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quantfuzz import _compat
from quantfuzz.converters import snippets
from quantfuzz.converters.target_names import RUNNING, is_cpu
from quantfuzz.generators.arrays import Array
from quantfuzz.generators.script import imports_for, write_script
from quantfuzz.settings import Settings
from quantfuzz.stages import TIMEOUT
from quantfuzz.triage.failure import Failure

_START_UP_SECONDS = 60  # for imports, which a worker had already done

_HEAD = '''"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
'''
_SET_UP = "sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))"
_UNDER_TEST = "sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug."
_UNOPTIMIZED = "(plain := torch.jit.optimized_execution(False)).__enter__()"  # as in a check
_ARRAYS = """def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]
"""


def write(failure: Failure, settings: Settings) -> str:
    case, verdict = failure.case, failure.verdict
    script = write_script(case, _tensor)
    imports, conversion = (
        snippets.conversion(case, settings, verdict.stage) if failure.needs_converter else ([], [])
    )
    trips = [text for _, text in script.roundtrips]
    args = f"inputs[{verdict.sample}]"
    if failure.needs_converter:
        body = [script.build, *trips, "", _UNDER_TEST, *conversion]
        if snippets.runs(settings, verdict.stage):
            body.append(f"got = [run(*arrays(args)) for args in inputs][{verdict.sample}]")
            body += _comparison(failure, f"arrays(model(*{args}))")
    elif verdict.name == "roundtrip-changed":
        body = [script.build, f"before = arrays(model(*{args}))", "", _UNDER_TEST, *trips]
        body += [
            f"after = arrays(model(*{args}))",
            "print('before', before, 'after', after, sep='\\n')",
            "np.testing.assert_equal(after, before)",
        ]
    else:
        built = (
            [_UNDER_TEST, script.build]
            if verdict.stage == "quantize"
            else [script.build, "", _UNDER_TEST]
        )
        body = [*built, f"got = [arrays(model(*args)) for args in inputs][{verdict.sample}]"]
        body += _comparison(failure, None)
    source = "\n".join([script.definitions, _ARRAYS, "", script.data, *body])
    head = [_HEAD + _supervisor(failure, settings) + _SET_UP, "import numpy as np"]
    head += [*imports_for(source), _compat.IMPORT_TREE_LEAVES, *imports]
    head += ["torch.set_grad_enabled(False)", *[_UNOPTIMIZED] * ("torch.jit" in source)]
    return "\n".join([*head, "", "", source, ""])


def _comparison(failure: Failure, expected: str | None) -> Iterator[str]:
    verdict = failure.verdict
    if verdict.bounds is not None and verdict.symptom == "shape":
        yield "print('got', [x.shape for x in got])"
        yield f"assert got[-1].shape == {verdict.bounds[0].shape}, 'the shape of the float op'"
    elif verdict.bounds is not None and verdict.output is not None:
        low, high = (
            f"np.array({_numbers(end.astype(np.float64), 'np')})" for end in verdict.bounds
        )
        yield "# All that rounding allows. NaN allows anything."
        yield from (f"low = {low}", "high = low" if low == high else f"high = {high}")
        yield f"got = got[{verdict.output}]"
        yield "print('got', got, 'allowed from', low, 'to', high, sep='\\n')"
        yield "assert got.shape == low.shape"
        yield "assert ((low <= got) & (got <= high) | np.isnan(low)).all()"
    elif verdict.bounds is not None:
        yield "print('No output shows this bug. Use: quantfuzz replay case.json')"
        yield "sys.exit(2)"
    elif expected and verdict.name == "mismatch":
        yield "assert isinstance(got, (list, tuple))"
        yield f"got, expected = ([(x.shape, x.dtype) for x in xs] for xs in (got, {expected}))"
        yield "assert got == expected, f'got {got}, expected {expected}'"


def _supervisor(failure: Failure, settings: Settings) -> str:
    """A process that dies or hangs cannot choose its exit status, so its parent does."""
    symptom = failure.verdict.symptom
    # After a kernel's error, TVM aborts as it frees the GPU's memory.
    on_gpu = failure.verdict.stage in RUNNING and not is_cpu(settings.target)
    if not (on_gpu or re.match(rf"SIG|exit |SystemExit|memory$|{TIMEOUT}$", symptom)):
        return ""
    limit = f"resource.setrlimit(resource.RLIMIT_DATA, ({settings.memory} << 20,) * 2)\n"
    timeout = round(settings.timeout + _START_UP_SECONDS * (1 if symptom != TIMEOUT else 1 / 3))
    return f"""import {"resource, " * (symptom == "memory")}subprocess
if sys.argv[-1] != '--child':
    status = subprocess.run([sys.executable, *sys.argv, '--child'], timeout={timeout}).returncode
    sys.exit(status if status in (0, 2) else 1)
{limit * (symptom == "memory")}"""


def _tensor(array: Array) -> str:
    return f"torch.tensor({_numbers(array.values, 'torch')})"


def _numbers(values: NDArray[Any], module: str) -> str:
    # str() gives the shortest decimal that reads back exactly; bounds need only be float32-sharp.
    texts = values.astype(str) if module == "torch" else np.char.mod("%.10g", values)
    nested = str(texts.tolist()).replace("'", "")
    return re.sub(r"\b(inf|nan)\b", rf"{module}.\1", nested)
