"""executorch-xnnpack: XNNPACK cannot load a weight whose scales are float64.
Seen on torch 2.15.0, executorch 1.6.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, pathlib, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import tempfile
import torch
import torch.nn.functional as F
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
        self.register_buffer('linear_t1_weight_scales', torch.ones((2,), dtype=torch.float64))
        self.register_buffer('linear_t1_weight_zero_points', torch.ones((2,), dtype=torch.int64))
        self.register_buffer('linear_t1_weight', torch.ones((2, 2), dtype=torch.int8))
    def forward(self, t0):
        scale_t1, zero_t1 = qd.choose_qparams_per_token_asymmetric(t0, torch.int8)
        t1 = F.linear(qd.dequantize_per_token(qd.quantize_per_token(t0, scale_t1, zero_t1, -128, 127, torch.int8), scale_t1, zero_t1, -128, 127, torch.int8, torch.float32), qd.dequantize_per_channel(self.linear_t1_weight, self.linear_t1_weight_scales, self.linear_t1_weight_zero_points, 0, -128, 127, torch.int8), bias=None)
        return t1
inputs = [(torch.tensor([[-0.207, 0.149], [0.229, -0.594]]),)]
model = Model().eval()
model.linear_t1_weight_scales = torch.tensor([0.002, 0.001]).double()
model.linear_t1_weight_zero_points = torch.tensor([0, 0])
model.linear_t1_weight = qd.quantize_per_channel(torch.tensor([[0.064, 0.124], [0.009, 0.062]]), torch.tensor([0.002, 0.001]).double(), torch.tensor([0, 0]), 0, -128, 127, torch.int8)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0])
folder = tempfile.mkdtemp()
edge = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
pathlib.Path(converted := folder + '/converted.pte').write_bytes(edge.to_executorch().buffer)
run = load(converted, {'inputs': '[[0, 1]]'})
run(*(x.numpy() for x in inputs[0]))
