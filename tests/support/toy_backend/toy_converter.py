"""A vendor's backend in two halves. This one writes a model as a list of steps in JSON."""

import json

import torch

import quantfuzz


@quantfuzz.converter(
    ops=["relu", "tanh"],
    flows=["decomposed"],
    schemes=["int8"],
    accepts=lambda node: not any(node.constant),
    runtime="toy_runtime.py",
)
def convert(job):
    def plain(x):
        if isinstance(x, tuple | list):
            return [plain(item) for item in x]
        return str(x).removeprefix("torch.") if isinstance(x, torch.dtype | torch.fx.Node) else x

    graph = job.exported_program().run_decompositions({}).graph
    names = [getattr(node.target, "__name__", node.op).partition(".")[0] for node in graph.nodes]
    steps = [(x.name, name, plain(x.args)) for x, name in zip(graph.nodes, names, strict=True)]
    (path := job.workdir / "steps.json").write_text(json.dumps(steps))
    return path
