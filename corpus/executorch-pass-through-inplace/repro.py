"""executorch-lowering: XNNPACK's partitioner makes a partition that returns its input, where an in-place op follows a returned one.
Seen on torch 2.15.0, executorch 1.6.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import tempfile
import torch
import torch.nn.functional as F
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
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t1 = nn.Linear(2, 2, False)
    def forward(self, t0):
        t1 = self.linear_t1(t0)
        t2 = F.elu(t1)
        t3 = F.elu(t2.clone(), alpha=-0.055, inplace=True)
        return t2, t3
def quantize(model, calibration):
    quantizer = make_quantizer()
    model = quantize_pt2e.prepare_pt2e(torch.export.export(model, inputs[0]).module(check_guards=False), quantizer)
    for args in calibration:
        model(*args)
    return quantize_pt2e.convert_pt2e(model)
inputs = [(torch.tensor([[1.11, -0.453]]),)]
model = Model().eval()
model.linear_t1.weight.data = torch.tensor([[-0.02153544, -0.01615158], [-0.02353888, -0.00276928]])
model.requires_grad_(False)
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0])
folder = tempfile.mkdtemp()
edge = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
