"""executorch-runtime: With a dynamic batch, a split fails at run time on any size but the largest.
Seen on torch 2.15.0, executorch 1.6.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, pathlib, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import itertools
import tempfile
import torch
from torch import nn
import executorch.runtime
import executorch.kernels.quantized
from executorch.exir import to_edge_transform_and_lower
import pathlib
import ctypes
import json
import sys
from pathlib import Path
from typing import Any
import executorch.runtime
import numpy as np
def load(path: str, options: dict[str, str]) -> Any:
    torch: Any = sys.modules.get(
        "torch"
    )  # ExecuTorch imports it if it can, and needs it up to 1.5.
    if torch:
        __import__("executorch.kernels.quantized")
    else:
        home = Path(executorch.runtime.__file__).parents[1]
        ctypes.CDLL(str(home / "lib" / "libexecutorch_kernels_quantized.so"))
    program = executorch.runtime.Runtime.get().load_program(Path(path).read_bytes())
    program.load_method("forward")
    def argument(x: Any, order: list[int]) -> Any:
        is_float = torch and x.dtype.kind in "fV"
        values = x.transpose(order).astype("float64" if is_float else x.dtype, order="C")
        values = values.transpose(np.argsort(order))
        return torch.from_numpy(values).to(getattr(torch, x.dtype.name)) if torch else values
    def array(y: Any) -> Any:
        values = y.double() if torch and y.is_floating_point() else y
        return np.asarray(values).astype(str(y.dtype).removeprefix("torch."))
    def run(*xs: Any) -> list[Any]:
        # For each input, the option has the order of a tensor's axes in memory, or a constant.
        given, inputs = iter(xs), json.loads(options["inputs"])
        arguments = [argument(next(given), x) if isinstance(x, list) else x for x in inputs]
        results = program.load_method("forward").execute(arguments)
        return [array(y) for y in results if hasattr(y, "shape")]
    return run
class Model(nn.Module):
    def forward(self, t4):
        t5, t6 = torch.split(t4, (3, 5), 2)
        return t5
t4 = torch.tensor([[[[3.34, 0.52, 3.22, 3.34, 0.52, 3.22, 1.01, 1.32]], [[1.87, 0.0433, 0.11, 1.87, 0.0433, 0.11, -2.25, -2.22]], [[1.42, 2.18, 1.02, 1.42, 2.18, 1.02, -1.11, -3.43]], [[4.21, 1.04, -0.505, 4.21, 1.04, -0.505, -1.23, -0.89]]], [[[3.34, 0.52, 3.22, 3.34, 0.52, 3.22, 1.01, 1.32]], [[1.87, 0.0433, 0.11, 1.87, 0.0433, 0.11, -2.25, -2.22]], [[1.42, 2.18, 1.02, 1.42, 2.18, 1.02, -1.11, -3.43]], [[4.21, 1.04, -0.505, 4.21, 1.04, -0.505, -1.23, -0.89]]]])
inputs = [(x4[:n].clone(),) for x4, n in zip(t4, itertools.cycle([3, 2, 4]))]
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0], dynamic_shapes=({0: torch.export.Dim.AUTO(max=4)},))
folder = tempfile.mkdtemp()
edge = to_edge_transform_and_lower(program)
pathlib.Path(converted := folder + '/converted.pte').write_bytes(edge.to_executorch().buffer)
run = load(converted, {'inputs': '[[0, 1, 2]]'})
[run(*(x.numpy() for x in args)) for args in inputs][1]
