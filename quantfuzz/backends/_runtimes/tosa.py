from typing import Any

import torch
from executorch.backends.arm.test.runner_utils import TosaReferenceModelDispatch
from torch.utils._pytree import tree_leaves


def load(program: Any, options: dict[str, str]) -> Any:
    module = program.module()

    def run(*xs: Any) -> list[Any]:
        args, kwargs = program.call_spec.in_spec.unflatten(map(torch.from_numpy, xs))
        with torch.no_grad(), TosaReferenceModelDispatch():
            return [y.numpy() for y in tree_leaves(module(*args, **kwargs))]

    return run
