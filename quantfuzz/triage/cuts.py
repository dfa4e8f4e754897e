"""The reducer's edits that replace a graph's nodes, outputs or samples."""

from collections.abc import Sequence

import numpy as np

from quantfuzz.generators.arrays import Array
from quantfuzz.generators.case import Case
from quantfuzz.generators.flows import FLOWS
from quantfuzz.generators.graph import Input, Node, Quantization, WeightQuantization
from quantfuzz.generators.pruning import before_rounding, keep_nodes

_PLAIN = Quantization(scale=0.01, zero_point=128)


def return_everything(case: Case) -> Case:
    names = [item.name for item in case.graph.inputs]
    names += [name for node in case.graph.nodes for name in node.outputs]
    return case.replace(graph=case.graph.replace(outputs=tuple(names)))


def only_quantize(case: Case) -> Case:
    """Nothing but the quantization of each input and last result, for a bug that needs no op."""
    graph, last = case.graph, case.graph.nodes[-1]
    results = before_rounding(case)
    floats = {item.name: item.samples for item in graph.inputs}
    floats |= {name: Array(results[name]) for name in last.outputs}
    inputs: list[Input] = []
    nodes: list[Node] = []
    for name, samples in floats.items():
        is_first = not (graph.grids or nodes)  # a case in float has no scale, and gets a plain one
        if grid := graph.quantization(name) or (_PLAIN if is_first else None):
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
    if not (last.quantization and case.graph.quantization(last.inputs[0])):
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
    shape = (graph.sample_count, graph.batch[2] if graph.batch else 1, 2, *spatial)
    node = Node(
        op=op,
        inputs=("t0",),
        outputs=("t1",),
        parameters={"weight": Array(np.reshape([0.5, 0.25], (1, 2, *spatial)))},
        weight_quantization=WeightQuantization(scales=(0.01,), zero_points=(0,)),
        quantization=(_PLAIN,),
        spelling="module",
    )
    source = Input(
        name="t0", samples=Array(rng.uniform(-1, 1, shape).round(2)), quantization=_PLAIN
    )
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
