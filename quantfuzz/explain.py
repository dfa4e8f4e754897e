"""The words of a verdict."""

import re
import textwrap
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from quantfuzz.generators.case import Case, Node, Quantization
from quantfuzz.generators.flows import FLOWS

if TYPE_CHECKING:
    from quantfuzz.oracle.violation import Violation

_MOST_LINES = 8
_MOST_COLUMNS = 300
_MOST_STEPS = 6


def excerpt(text: str, from_end: bool = False) -> str:
    """A few lines of what may be a dump of a whole module."""
    lines = [line.rstrip()[:_MOST_COLUMNS] for line in text.splitlines() if line.strip()]
    if len(lines) > _MOST_LINES:
        lines = lines[-_MOST_LINES:] if from_end else [*lines[:3], "...", *lines[4 - _MOST_LINES :]]
    return "\n".join(lines)


def raiser(error: BaseException) -> str:
    """The function that raised. TVM gives a C++ one with its whole signature."""
    signature = traceback.extract_tb(error.__traceback__)[-1].name
    return signature.partition("(")[0].rpartition(" ")[2]


def exception(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = "/".join(Path(frame.filename).parts[-2:])
    where = (
        "" if "quantfuzz_case_" in place else f"\nraised in {raiser(error)}, {place}:{frame.lineno}"
    )
    text = "".join(traceback.format_exception_only(error))
    text = re.sub(r'"[^"]*/quantfuzz_case_\d+\.py"', '"<the case>"', text)  # that file is gone
    # TorchScript adds the whole Python stack under which a model was traced.
    return excerpt(re.sub(r"(?m)^\S+\(\d+\): \S+$", "", text)) + where


def violation(found: "Violation", case: Case | None) -> str:
    lines = [] if found.output is None else [f"output {found.output}"]
    if case and found.output is not None:
        nodes = case.graph.nodes_behind(found.output)
        lines[0] += f" ({case.graph.outputs[found.output]}) is wrong"
        lines += [f"  {node_line(case, node)}" for node in nodes[-_MOST_STEPS:]]
    elif found.steps:
        lines = [" ".join([*lines, "after", " -> ".join(found.steps[-_MOST_STEPS:])])]
    return "\n".join([*lines, found.text])


def node_line(case: Case, node: Node) -> str:
    """A node with its arguments and, unless observers choose them, its scales."""
    explicit = not FLOWS[case.flow].calibrates

    def tensor(name: str) -> str:
        grid = case.graph.quantization(name) if explicit else None
        return f"{name}:{_grid(grid)}" if grid else name

    parameters = [f"{key}={list(array.shape)}" for key, array in node.parameters.items()]
    arguments = [f"{key}={value!r}" for key, value in node.args.items()]
    call = f"{node.op}({', '.join([*map(tensor, node.inputs), *parameters, *arguments])})"
    return f"{', '.join(map(tensor, node.outputs))} = {f'relu({call})' if node.relu else call}"


def _grid(grid: Quantization) -> str:
    narrow = grid.quant_min is not None or grid.quant_max is not None
    limits = ", {}..{}".format(*grid.code_range) if narrow else ""
    return f"{grid.dtype}({grid.scale:g}, {grid.zero_point}{limits})"


def differences(allowances: Any, drift: float) -> str:
    if not allowances:
        return "no element differs from PyTorch"
    used = ", ".join(f"{name} {count}" for name, count in allowances.items())
    return f"elements that differ from PyTorch, by allowance: {used}; drift up to {drift:.3g} steps"


def change(before: Sequence[NDArray[Any]], after: Sequence[NDArray[Any]]) -> str | None:
    """How a round-trip changed the outputs for one input, if it did."""
    if len(before) != len(after):
        return f"{len(before)} outputs became {len(after)}"
    for position, (old, new) in enumerate(zip(before, after, strict=True)):
        if (old.shape, old.dtype) != (new.shape, new.dtype):
            return f"output {position}: {old.dtype}{old.shape} became {new.dtype}{new.shape}"
        changed = (old != new) & ~((old != old) & (new != new))
        if changed.any():
            old_values, new_values = (np.asarray(array)[changed][:3] for array in (old, new))
            count = f"{changed.sum()} of {changed.size} elements changed"
            return f"output {position}: {count}, such as {old_values} to {new_values}"
    return None


def first_few(names: Sequence[str], count: int) -> str:
    return ", ".join(names[:count]) + ", ..." * (len(names) > count)


def indented(text: str) -> str:
    return textwrap.indent(text, "  ")
