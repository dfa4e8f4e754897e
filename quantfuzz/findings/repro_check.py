"""The lines of repro.py that compare `got` with the right value, which PyTorch computes."""

from typing import Any

import numpy as np

from quantfuzz.core.verdict import Verdict
from quantfuzz.findings.failure import Failure
from quantfuzz.findings.repro_model import literal, tensor
from quantfuzz.generators import evaluate
from quantfuzz.generators.ops import OPS
from quantfuzz.generators.site import Site
from quantfuzz.generators.styles import Style


def comparison(
    verdict: Verdict, right: str | None, values: Any, library: str = "torch"
) -> list[str]:
    """`right` is the source of these values. Without it, the envelope is written out."""
    low, high = verdict.bounds
    with np.errstate(invalid="ignore"):
        if right:
            values = np.asarray(values, float)
            slack = np.where(low == high, abs(low - values), np.fmax(high - values, values - low))
            slack = np.where((low == values) & (high == values), 0, 1.01 * slack)
            error = np.nan_to_num(abs(verdict.got - values), nan=np.inf) * verdict.wrong
            # One tolerance for all elements if that shows it, and otherwise the plainest element.
            plainest = np.nan_to_num(error - slack, nan=-1).argmax()
            worst = tuple(map(int, np.unravel_index(plainest, error.shape)))
            for index, atol in (("", slack.max()), (str(list(worst)), slack[worst])):
                if error[worst] > 1.01 * atol:
                    call = "assert_close" if library == "torch" else "assert_allclose"
                    call += f"(got{index}, right{index}, rtol=0, atol={atol:.3g})"
                    return [f"right = {right}", f"{library}.testing.{call}"]
        ends = np.nextafter(low.astype("f"), -np.inf), np.nextafter(high.astype("f"), np.inf)
    return [
        "low, high = {}, {}  # all that rounding allows".format(
            *(literal(x, library) for x in ends)
        ),
        "assert ((low <= got) & (got <= high) | (low != low)).all(), (got, low, high)",
    ]


def pytorch_is_right(verdict: Verdict) -> bool:
    low, high = verdict.bounds
    return bool((((low <= verdict.expected) & (verdict.expected <= high)) | np.isnan(low)).all())


def float_definition(failure: Failure) -> tuple[str | None, Any]:
    """The last node of a native case in float, on its own operands, and about what that gives."""
    case, verdict, node = failure.case, failure.verdict, next(reversed(failure.suspects), None)
    graph, shapes = case.graph, evaluate.shapes(case.graph)
    if node is None or case.flow != "native" or graph.returns_codes or "inplace" in node.spelling:
        return None, None
    op, operands = OPS[node.op], [shapes[name] for name in node.inputs]
    plain = [
        x for x in op.spellings_for(node, operands) if "module" not in x and "inplace" not in x
    ]
    if not (plain and node.quantization) or op.several_outputs:
        return None, None
    [grid] = node.quantization
    given = {x.name: x.samples.values.astype(float) for x in graph.inputs}
    values = evaluate.run_graph(graph, given, quantized=True)
    [[result]] = evaluate.run_node(node, [values[name] for name in node.inputs])
    low, high = (float(f"{(code - grid.zero_point) * grid.scale:.7g}") for code in grid.code_range)
    names = [name + ".dequantize()" * bool(graph.quantization(name)) for name in node.inputs]
    site = Site(node.replace(spelling=plain[0]), names, operands, tensor)
    site.parameters = {key: tensor(array) for key, array in node.parameters.items()}
    source, clipped = Style().on_floats(op, site), result.clip(low, high)
    source = source if (clipped == result).all() else f"({source}).clamp({low}, {high})"
    # The float kernel may share the bug, and some ops choose their own grid.
    is_near = not (abs(clipped - clipped.clip(*verdict.bounds)) > grid.scale).any()
    return (source, clipped) if is_near and clipped.shape == verdict.got.shape else (None, None)
