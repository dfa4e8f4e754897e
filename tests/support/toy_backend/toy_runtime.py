"""The other half needs only numpy. The variable TOY_FAULT plants a fault in its relu."""

import json
import os
from pathlib import Path

import numpy as np


def relu(x):
    exec(os.environ.get("TOY_FAULT", ""), scope := {"x": x, "y": np.maximum(x, 0), "os": os})
    return scope["y"]


def quantize(x, scale, zero_point, low, high, dtype):
    return np.clip(np.rint(x / np.float32(scale)) + zero_point, low, high).astype(dtype)


KERNELS = {"relu": relu, "tanh": np.tanh, "quantize_per_tensor": quantize, "clone": np.copy}
KERNELS["dequantize_per_tensor"] = lambda x, scale, zero, *_: (x - np.float32(zero)) * scale


def load(path, options):
    *steps, (_, _, [outputs]) = json.loads(Path(path).read_text())

    def run(*arrays):
        values = {steps[at][0]: array for at, array in enumerate(arrays)}
        for name, op, (operand, *rest) in steps[len(arrays) :]:
            values[name] = KERNELS[op](values[operand], *rest)
        return [values[name] for name in outputs]

    return run
