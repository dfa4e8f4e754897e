"""Small cases, written out."""

import numpy as np

from quantfuzz.generators.arrays import Array
from quantfuzz.generators.case import Case
from quantfuzz.generators.graph import Graph, Input, Node, Quantization, WeightQuantization


def grid(scale=1.0, zero_point=0, **rest):
    return Quantization(scale=float(scale), zero_point=zero_point, **rest)


def noise(*shape, low=-4, high=4, samples=12):
    return np.random.default_rng(0).uniform(low, high, (samples, *shape))


def node(op, source=0, output=None, weight=None, bias=None, weight_scale=1.0, **fields):
    """Reads tensor `source` and makes the next. Keywords that Node lacks are arguments."""
    own = {key: fields.pop(key) for key in list(fields) if key in Node.model_fields}
    given = {"weight": weight, "bias": bias}
    if weight is not None:
        own["weight_quantization"] = WeightQuantization(scales=(weight_scale,), zero_points=(0,))
    return Node(
        op=op,
        inputs=(f"t{source}",),
        outputs=(f"t{source + 1}",),
        args=fields,
        parameters={key: Array(value) for key, value in given.items() if value is not None},
        quantization=(output or grid(0.04, 128),),
        **own,
    )


def constant(name, values, quantization=None, **fields):
    return Input(name=name, samples=Array([values]), quantization=quantization, **fields)


def chain(*nodes, samples, input_grid=None, flow="native", returns=None, constants=(), **case):
    graph = Graph(
        inputs=(
            Input(name="t0", samples=Array(samples), quantization=input_grid or grid(0.04, 128)),
        ),
        constants=constants,
        nodes=nodes,
        outputs=returns or nodes[-1].outputs,
        returns_codes=True,
    )
    return Case(flow=flow, graph=graph, **case)


def in_groups(weight, dtype="int8", size=2, scales=None):
    """A linear layer on floats, with a scale for each group of its weight."""
    scales = scales or (1.0,) * (np.size(weight) // size)
    groups = WeightQuantization(
        scales=scales, zero_points=(0,) * len(scales), axis=0, dtype=dtype, group_size=size
    )
    return node("linear", weight=weight).replace(weight_quantization=groups, quantization=())


def weight_only(first, *nodes, **fields):
    """No activation has a stored grid. `first` is the first input, and noise follows.

    Every result is returned.
    """
    samples = Array([first, *noise(*np.shape(first))])
    inputs = (Input(name="t0", samples=samples),)
    outputs = tuple(each.outputs[0] for each in nodes)
    graph = Graph(inputs=inputs, nodes=nodes, outputs=outputs, **fields)
    return Case(flow="decomposed", graph=graph)
