"""executorch-xnnpack: XNNPACK is given a product with a constant that has a zero point, and then cannot load it.
Seen on torch 2.15.0, executorch 1.6.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, pathlib, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import tempfile
import torch
from torch import nn
import torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
import executorch.runtime
import executorch.kernels.quantized
from executorch.exir import to_edge_transform_and_lower
import pathlib
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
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
    def __init__(self):
        super().__init__()
        self.register_buffer('constant_t6', qd.quantize_per_tensor(torch.ones((2, 2)), 0.03, -77, -128, 127, torch.int8))
    def forward(self, t0):
        t6 = self.constant_t6
        t0 = qd.quantize_per_tensor(t0, 0.04, 0, -128, 127, torch.int8)
        t7 = torch.matmul(qd.dequantize_per_tensor(t0, 0.04, 0, -128, 127, torch.int8), qd.dequantize_per_tensor(t6, 0.03, -77, -128, 127, torch.int8))
        t7 = qd.quantize_per_tensor(t7, 2.0, 0, -128, 127, torch.int8)
        return qd.dequantize_per_tensor(t7, 2.0, 0, -128, 127, torch.int8)
inputs = [(torch.tensor([[2.28, -3.44], [5.76, -5.12]]),)]
model = Model().eval()
model.constant_t6 = qd.quantize_per_tensor(torch.tensor([[2.1, -1.26], [4.77, 0.99]]), 0.03, -77, -128, 127, torch.int8)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0])
folder = tempfile.mkdtemp()
edge = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
pathlib.Path(converted := folder + '/converted.pte').write_bytes(edge.to_executorch().buffer)
run = load(converted, {'inputs': '[[0, 1]]'})
run(*(x.numpy() for x in inputs[0]))
