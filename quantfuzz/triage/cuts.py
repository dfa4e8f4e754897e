"""The reducer's edits that drop nodes, and feed the rest the values that they saw."""

from collections.abc import Sequence

import numpy as np

from quantfuzz.generators import evaluate
from quantfuzz.generators.arrays import Array
from quantfuzz.generators.case import Case
from quantfuzz.generators.flows import FLOWS
from quantfuzz.generators.graph import Input, Node, Quantization, WeightQuantization
from quantfuzz.generators.values import Floats


def tensor_values(case: Case, calibration: bool = False) -> dict[str, Floats]:
    inputs = {
        item.name: ((calibration and item.calibration) or item.samples).values.astype(np.float64)
        for item in case.graph.inputs
    }
    with np.errstate(all="ignore"):
        return evaluate.run_graph(case.graph, inputs, quantized=not FLOWS[case.flow].calibrates)


def _before_rounding(case: Case) -> dict[str, Floats]:
    """The results of every node, before they are put on their grids."""
    values, results = tensor_values(case), dict[str, Floats]()
    for node in case.graph.nodes:
        floats = evaluate.run_node(node, [values[name] for name in node.inputs])
        results.update(zip(node.outputs, floats, strict=True))
    return results


def keep_nodes(
    case: Case, kept: Sequence[Node], channels_last: bool = False, unrounded: bool = False
) -> Case:
    """New inputs may get the layout that many kernels give their results, or be `unrounded`.

    That is for a bug which skips a rounding, and so never shows on values that lie on their grid.
    """
    graph, values = case.graph, _before_rounding(case) if unrounded else tensor_values(case)
    seen = tensor_values(case, calibration=True) if FLOWS[case.flow].calibrates else None
    made = [name for node in kept for name in node.outputs]
    used = list(dict.fromkeys(name for node in kept for name in node.inputs))
    given, fixed = {item.name: item for item in graph.sources}, graph.fixed

    def as_input(name: str) -> Input:
        if name in given:
            return given[name]
        samples = np.nan_to_num(values[name], posinf=np.inf, neginf=-np.inf)
        if name in fixed:
            return Input(
                name=name, samples=Array(samples[:1]), quantization=graph.quantization(name)
            )
        return Input(
            name=name,
            samples=Array(samples),
            calibration=Array(np.nan_to_num(seen[name]).clip(-1e30, 1e30)) if seen else None,
            quantization=graph.quantization(name),
            channels_last=channels_last and values[name].ndim - 1 in (4, 5),
        )

    returned = [name for name in graph.outputs if name in made or name in used]
    outputs = tuple(dict.fromkeys([*returned, *(name for name in made if name not in used)]))
    sources = [as_input(name) for name in used if name not in made]
    inputs = tuple(item for item in sources if item.name not in fixed)
    constants = tuple(item for item in sources if item.name in fixed)
    if not inputs:  # a model needs one, and a pass needs an output that follows it
        inputs = (min(graph.inputs, key=lambda item: (item.integer, item.samples.values.size)),)
        outputs = (*outputs, inputs[0].name)
    smaller = graph.replace(inputs=inputs, constants=constants, nodes=tuple(kept), outputs=outputs)
    return case.replace(graph=smaller)


def return_everything(case: Case) -> Case:
    names = [item.name for item in case.graph.inputs]
    names += [name for node in case.graph.nodes for name in node.outputs]
    return case.replace(graph=case.graph.replace(outputs=tuple(names)))


def only_quantize(case: Case) -> Case:
    """Nothing but the quantization of each input and last result, for a bug that needs no op."""
    graph, last = case.graph, case.graph.nodes[-1]
    results = _before_rounding(case)
    floats = {item.name: item.samples for item in graph.inputs}
    floats |= {name: Array(results[name]) for name in last.outputs}
    inputs: list[Input] = []
    nodes: list[Node] = []
    for name, samples in floats.items():
        if grid := graph.quantization(name):
            source, result = f"t{2 * len(nodes)}", f"t{2 * len(nodes) + 1}"
            inputs.append(Input(name=source, samples=samples))
            nodes.append(
                Node(op="quantize", inputs=(source,), outputs=(result,), quantization=(grid,))
            )
    if not nodes or graph.ops == ["quantize"]:
        return case
    outputs = tuple(node.outputs[0] for node in nodes)
    bare = graph.replace(inputs=tuple(inputs), constants=(), nodes=tuple(nodes), outputs=outputs)
    return case.replace(graph=bare)


def only_requantize(case: Case) -> Case:
    """The last node's change of grid alone, for a bug in that which any op would show."""
    last = case.graph.nodes[-1]
    if not (last.quantization and case.graph.quantization(last.inputs[0])) or last.parameters:
        return case
    return keep_nodes(case, [as_requantize(last)])


def ending_in_requantize(case: Case) -> Case:
    """For a bug in an earlier node, which any reader of its result would show."""
    *earlier, last = case.graph.nodes
    if not (earlier and last.quantization and len(last.outputs) == 1):
        return case
    return keep_nodes(case, [*earlier, as_requantize(last)])


def as_requantize(node: Node) -> Node:
    source, result, grid = node.inputs[:1], node.outputs[:1], node.quantization[:1]
    return Node(op="requantize", inputs=source, outputs=result, quantization=grid)


def stand_in(case: Case, op: str) -> Case:
    """One plain "linear" or "conv2d" in place of the graph, for flows that need something to do."""
    graph, rng = case.graph, np.random.default_rng(0)
    spatial = (1, 1) if op == "conv2d" else ()
    grid = Quantization(scale=0.01, zero_point=128)
    shape = (graph.sample_count, graph.batch[2] if graph.batch else 1, 2, *spatial)
    node = Node(
        op=op,
        inputs=("t0",),
        outputs=("t1",),
        parameters={"weight": Array(np.reshape([0.5, 0.25], (1, 2, *spatial)))},
        weight_quantization=WeightQuantization(scales=(0.01,), zero_points=(0,)),
        quantization=(grid,),
        spelling="module",
    )
    source = Input(name="t0", samples=Array(rng.uniform(-1, 1, shape).round(2)), quantization=grid)
    outputs = ("t0", "t1") if len(graph.outputs) > 1 else ("t1",)
    plain = graph.replace(inputs=(source,), constants=(), nodes=(node,), outputs=outputs)
    return case.replace(graph=plain)


def with_calibration(case: Case) -> Case:
    """So that observers go on seeing all of the samples."""
    if not FLOWS[case.flow].calibrates:
        return case
    inputs = tuple(x.replace(calibration=x.calibration or x.samples) for x in case.graph.inputs)
    return case.replace(graph=case.graph.replace(inputs=inputs))


def keep_samples(case: Case, samples: Sequence[int]) -> Case:
    return with_calibration(case).on_samples(samples)
