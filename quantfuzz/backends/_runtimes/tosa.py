from typing import Any

import torch
from executorch.backends.arm.test.runner_utils import TosaReferenceModelDispatch
from torch.utils._pytree import tree_leaves


def load(program: Any, options: dict[str, str]) -> Any:
    module = program.module()
    inputs = (x for x in module.graph.nodes if x.op == "placeholder")
    orders = [x.meta["val"].dim_order() for x in inputs]

    def run(*xs: Any) -> list[Any]:
        # Each input gets the layout in memory that it was exported with.
        tensors = (
            torch.empty_permuted(x.shape, orders[at], dtype=x.dtype).copy_(x)
            for at, x in enumerate(map(torch.from_numpy, xs))
        )
        args, kwargs = program.call_spec.in_spec.unflatten(tensors)
        with torch.no_grad(), TosaReferenceModelDispatch():
            return [y.numpy() for y in tree_leaves(module(*args, **kwargs))]

    return run
