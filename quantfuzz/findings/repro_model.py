"""The lines of repro.py that build the model. They are the script that the harness ran."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quantfuzz.generators.arrays import Array
from quantfuzz.generators.case import Case
from quantfuzz.generators.flows import FLOWS
from quantfuzz.generators.model_source import ModelSource
from quantfuzz.generators.script import write_script

MOST_WRITTEN_OUT = 128  # elements; a larger array that repeats itself is written as one period


class ModelText(NamedTuple):
    set_up: list[str]  # binds `inputs` and the float `model`
    quantizing: list[str]
    roundtrips: list[str]


def model_text(case: Case, own_quantizer: bool) -> ModelText:
    script = write_script(case, tensor, own_quantizer)
    build = script.build.splitlines()
    quantizing = [build.pop()] if FLOWS[case.flow].recipe else []
    if not FLOWS[case.flow].is_native:  # No other flow reads the engine.
        del build[0]
    if re.search(r"nn\.(Param|Lin|Conv|\w+Norm)", script.definitions):
        exporting = len(flow.export(case)) if (flow := FLOWS[case.flow]).export else 0
        # A check runs without gradients.
        build.insert(len(build) - exporting, "model.requires_grad_(False)")
    definitions = [line for line in script.definitions.splitlines() if line]
    roundtrips = [text for _, text in script.roundtrips]
    return ModelText([*definitions, script.data, *build], quantizing, roundtrips)


def unwrapped(case: Case) -> tuple[list[str], list[str]] | None:
    """Give the set-up and the calls, with no class. They bind `result` and each tensor's name."""
    graph, source = case.graph, ModelSource(case, tensor)
    has_one_class = sum(line.startswith("class ") for line in source.classes) == 1
    is_wrapped = FLOWS[case.flow].recipe or case.roundtrips or graph.batch or graph.list_input
    if is_wrapped or graph.branch or graph.sample_count > 1 or not has_one_class:
        return None
    script, (members, calls) = write_script(case, tensor), source.without_class()
    names = "".join(f"{item.name}, " for item in graph.inputs)
    return [script.build.splitlines()[0], script.data, f"{names}= inputs[0]", *members], calls


def tensor(array: Array) -> str:
    return literal(array.values)


def literal(values: NDArray[Any], library: str = "torch") -> str:
    """Write an array for torch, or for "np", which then gets its dtype too."""
    flat = np.ravel(values)
    for period in range(1, MOST_WRITTEN_OUT // 2) if flat.size > MOST_WRITTEN_OUT else ():
        if np.array_equal(flat[period:], flat[:-period]):
            places = f"{library}.arange({flat.size}) % {period}"
            return f"{literal(flat[:period], library)}[{places}].reshape({values.shape})"
    texts = np.asarray(values).astype(str)  # That is the shortest decimal that reads back exactly.
    names = {x: f"{'-' * (x == '-inf')}{library}.{x.lstrip('-')}" for x in ("inf", "-inf", "nan")}
    nested = str(np.vectorize(lambda x: names.get(x, str(x)), "O")(texts).tolist()).replace("'", "")
    if library == "torch":
        return f"torch.tensor({nested})"
    return f"np.array({nested}, {values.dtype.name!r})" + f".reshape({values.shape})" * (
        not flat.size
    )
