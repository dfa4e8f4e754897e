"""executorch-xnnpack: With a one-sided clamp between two convolutions, XNNPACK's result is a step or two off.
Seen on torch 2.15.0, executorch 1.6.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, pathlib, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import tempfile
import torch
from torch import nn
from torchao.quantization.pt2e import quantize_pt2e
from typing import Any
def with_few_bins(config: Any) -> Any:
    """A histogram observer's search over its default 2048 takes longer than a conversion."""
    from dataclasses import replace
    if config.input_activation.is_dynamic:
        return config
    own = config.input_activation.observer_or_fake_quant_ctr.p
    observer = own.func.with_args(**own.keywords, bins=64)
    spec = replace(config.input_activation, observer_or_fake_quant_ctr=observer)
    return replace(config, input_activation=spec, output_activation=spec)
def own_quantizer(kind: str) -> Any:
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
    config = xnnpack_quantizer.get_symmetric_quantization_config(
        is_per_channel=kind != "per_tensor", is_dynamic=kind == "dynamic"
    )
    return xnnpack_quantizer.XNNPACKQuantizer().set_global(with_few_bins(config))
make_quantizer = lambda: own_quantizer('per_channel')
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
        self.conv2d_t3 = nn.Conv2d(1, 2, (1, 2), bias=False)
        self.conv2d_t5 = nn.Conv2d(2, 1, (1, 1), bias=False)
    def forward(self, t2):
        t3 = self.conv2d_t3(t2)
        t4 = torch.clamp(t3, max=1)
        t5 = self.conv2d_t5(t4)
        return t5
def quantize(model, calibration):
    quantizer = make_quantizer()
    model = quantize_pt2e.prepare_pt2e(torch.export.export(model, inputs[0]).module(check_guards=False), quantizer)
    for args in calibration:
        model(*args)
    return quantize_pt2e.convert_pt2e(model)
t2 = torch.tensor([[[[[-1.13, -1.13, 1.45, -1.65]]]], [[[[-2.05, 0.492, 1.88, 2.4]]]], [[[[-1.88, 3.04, -1.45, -2.55]]]], [[[[0.637, 2.95, -0.521, 2.34]]]], [[[[-0.174, -2.98, -1.94, 0.666]]]], [[[[-3.56, 3.3, 0.608, 1.68]]]], [[[[-0.984, 0.26, 3.59, -0.724]]]], [[[[2.05, -0.724, -1.36, -1.56]]]], [[[[-2.78, -3.53, 1.59, -3.62]]]], [[[[-1.91, 0.55, 2.11, 0.232]]]], [[[[0.55, 0.521, 1.53, -2.55]]]], [[[[0.926, -3.56, 0.232, 3.56]]]]])
inputs = [(x2.clone(),) for x2 in t2]
model = Model().eval()
model.conv2d_t3.weight.data = torch.tensor([[[[-0.109375, 0.3203125]]], [[[0.00390625, 0.00390625]]]])
model.conv2d_t5.weight.data = torch.tensor([[[[-0.2867076]], [[0.4353708]]]])
model.requires_grad_(False)
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0])
folder = tempfile.mkdtemp()
edge = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
pathlib.Path(converted := folder + '/converted.pte').write_bytes(edge.to_executorch().buffer)
run = load(converted, {'inputs': '[[0, 1, 2, 3]]'})
got = torch.tensor([run(*(x.numpy() for x in args)) for args in inputs][3][0])
right = [model(*args) for args in inputs][3]
torch.testing.assert_close(got, right, rtol=0, atol=3.23e-07)
