"""executorch-lowering: Lowering to XNNPACK raises on two 1-D convolutions that the dynamic quantizer leaves in float.
Seen on torch 2.15.0, executorch 1.6.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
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
make_quantizer = lambda: own_quantizer('dynamic')
import executorch.runtime
import executorch.kernels.quantized
from executorch.exir import to_edge_transform_and_lower
import pathlib
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t1 = nn.Linear(1, 1, False)
        self.conv1d_t3 = nn.Conv1d(1, 2, (5,), bias=False)
        self.conv1d_t4 = nn.Conv1d(1, 2, (5,), bias=False)
    def forward(self, t0, t2):
        t1 = self.linear_t1(t0)
        t3 = self.conv1d_t3(t2)
        t4 = self.conv1d_t4(t2)
        return t1, t3, t4
def quantize(model, calibration):
    quantizer = make_quantizer()
    model = quantize_pt2e.prepare_pt2e(torch.export.export(model, inputs[0]).module(check_guards=False), quantizer)
    for args in calibration:
        model(*args)
    return quantize_pt2e.convert_pt2e(model)
inputs = [(torch.tensor([[[[[6.06]]]]]), torch.tensor([[[1.25, 4.37, 0.223, 0.0, -0.802]]]),)]
model = Model().eval()
model.linear_t1.weight.data = torch.tensor([[-0.43584025]])
model.conv1d_t3.weight.data = torch.tensor([[[-0.0615243, -0.04921944, 0.12920102, -0.01230486, 0.39375553]], [[0.19072533, 0.01230486, 0.6029381, 0.28916422, 0.78751105]]])
model.conv1d_t4.weight.data = torch.tensor([[[-0.0615243, -0.04921944, 0.12920102, -0.01230486, 0.39375553]], [[0.19072533, 0.01230486, 0.6029381, 0.28916422, 0.78751105]]])
model.conv1d_t4.weight = model.conv1d_t3.weight
model.requires_grad_(False)
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0])
folder = tempfile.mkdtemp()
edge = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
