"""executorch-lowering: Lowering to XNNPACK raises on two 1-D transposed convolutions that share their weight.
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
make_quantizer = lambda: own_quantizer('per_channel')
import executorch.runtime
import executorch.kernels.quantized
from executorch.exir import to_edge_transform_and_lower
import pathlib
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t1 = nn.Linear(2, 1, False)
        self.conv_transpose1d_t3 = nn.ConvTranspose1d(4, 6, (3,), bias=False, groups=2)
        self.conv_transpose1d_t5 = nn.ConvTranspose1d(4, 6, (3,), bias=False, groups=2)
    def forward(self, t0, t2, t4):
        t1 = self.linear_t1(t0)
        t3 = self.conv_transpose1d_t3(t2)
        t5 = self.conv_transpose1d_t5(t4)
        return t1, t5, t3
def quantize(model, calibration):
    quantizer = make_quantizer()
    model = quantize_pt2e.prepare_pt2e(torch.export.export(model, inputs[0]).module(check_guards=False), quantizer)
    for args in calibration:
        model(*args)
    return quantize_pt2e.convert_pt2e(model)
inputs = [(torch.tensor([[0.422, 0.258]]), torch.tensor([[[0.688, 1.09], [0.315, 0.581], [0.427, 0.347], [0.603, 0.832]]]), torch.tensor([[[0.827, 1.54], [1.2, 0.624], [-0.287, -0.287], [-1.43, -1.1]]]),)]
model = Model().eval()
model.linear_t1.weight.data = torch.tensor([[-0.3051698, 0.0234746]])
model.conv_transpose1d_t3.weight.data = torch.tensor([[[-0.0799218, 0.114174, 0.171261], [-0.0342522, -0.0685044, 0.0171261], [-0.1084653, -0.0399609, 0.1998045]], [[0.1427175, 0.057087, -0.0456696], [-0.0342522, 0.2740176, -0.0057087], [0.2683089, -0.1198827, -0.0627957]], [[0.0, 0.0057087, -0.0342522], [-0.0456696, 0.0, -0.0057087], [-0.1883871, 0.0285435, -0.0114174]], [[0.0913392, 0.1541349, -0.1370088], [-0.0456696, -0.0057087, -0.1598436], [0.0742131, -0.0399609, -0.0228348]]])
model.conv_transpose1d_t5.weight.data = torch.tensor([[[-0.0799218, 0.114174, 0.171261], [-0.0342522, -0.0685044, 0.0171261], [-0.1084653, -0.0399609, 0.1998045]], [[0.1427175, 0.057087, -0.0456696], [-0.0342522, 0.2740176, -0.0057087], [0.2683089, -0.1198827, -0.0627957]], [[0.0, 0.0057087, -0.0342522], [-0.0456696, 0.0, -0.0057087], [-0.1883871, 0.0285435, -0.0114174]], [[0.0913392, 0.1541349, -0.1370088], [-0.0456696, -0.0057087, -0.1598436], [0.0742131, -0.0399609, -0.0228348]]])
model.conv_transpose1d_t5.weight = model.conv_transpose1d_t3.weight
model.requires_grad_(False)
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = torch.export.export(model, inputs[0])
folder = tempfile.mkdtemp()
edge = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
