"""A backend in one file, as a vendor would write it: numpy kernels for three ops, and one bug.

With `fast=on`, its relu does nothing.
"""

import numpy as np
import torch

import quantfuzz

KERNELS = {
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}


def takes(node):
    is_plain = all((x.dtype, x.quant_min, x.quant_max) == ("uint8", 0, 255) for x in node.schemes)
    return is_plain and len(node.shapes[0]) == 2


@quantfuzz.converter(
    ops=list(KERNELS),
    flows=["decomposed"],
    schemes=["int8"],
    accepts=takes,
    options={"fast": ["off", "on"]},
)
def convert(job):
    program = job.exported_program()
    assert all(len(spec.shape) == 2 for spec in job.input_specs), "accepts was ignored"
    if any("tanh" in str(node.target) for node in program.graph.nodes):
        job.fell_back("tanh")

    class Interpreter(torch.fx.Interpreter):
        def call_function(self, target, args, kwargs):
            name = getattr(target, "__name__", "").partition(".")[0]
            if name in ("relu", "relu_") and job.options["fast"] == "on":
                return args[0]
            if name not in KERNELS:
                return super().call_function(target, args, kwargs)
            return torch.as_tensor(KERNELS[name](args[0].numpy()))

    module = program.module()

    def run(*arrays):
        results = Interpreter(module).run(
            *map(torch.from_numpy, arrays), enable_io_processing=False
        )
        return [result.numpy() for result in results]

    return run
