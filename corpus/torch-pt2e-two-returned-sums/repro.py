"""pytorch-quantizer: X86InductorQuantizer raises on a convolution and a sum beside a second, unrelated sum.
Seen on torch 2.13.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import torch
from torch import nn
from torchao.quantization.pt2e import quantize_pt2e
from typing import Any
_REDUCES_RANGE = False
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
    from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86
    config = x86.get_default_x86_inductor_quantization_config(
        is_dynamic=kind == "dynamic", reduce_range=_REDUCES_RANGE
    )
    return x86.X86InductorQuantizer().set_global(with_few_bins(config))
make_quantizer = lambda: own_quantizer('static')
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv2d_t6 = nn.Conv2d(8, 4, (3, 3), bias=False, stride=(2, 2), padding=(1, 1))
    def forward(self, t5, t7, t10, t11):
        t6 = self.conv2d_t6(t5)
        t8 = torch.add(t6, t7)
        t12 = t10 + t11
        return t12, t8
def quantize(model, calibration):
    quantizer = make_quantizer()
    model = quantize_pt2e.prepare_pt2e(torch.export.export(model, inputs[0]).module(check_guards=False), quantizer)
    for args in calibration:
        model(*args)
    return quantize_pt2e.convert_pt2e(model)
inputs = [(torch.tensor([0.856, 0.856, 0.636, 0.636, 0.41, 0.41, 0.355])[torch.arange(448) % 7].reshape((1, 8, 4, 14)), torch.tensor([[[[0.259, 0.339, 0.298, 0.39, 0.379, 0.139, 0.444], [0.0707, 0.433, 0.0257, 0.426, 0.311, 0.356, 0.467]], [[0.349, 0.482, 0.161, 0.3, 0.422, 0.401, 0.152], [0.42, 0.126, 0.523, 0.298, 0.216, 0.33, 0.0771]], [[0.109, 0.118, 0.478, 0.165, 0.154, 0.0321, 0.396], [0.195, 0.152, 0.309, 0.0643, 0.486, 0.3, 0.0279]], [[0.199, 0.129, 0.392, 0.0364, 0.347, 0.459, 0.499], [0.06, 0.234, 0.0836, 0.474, 0.261, 0.362, 0.274]]]]), torch.tensor([[[[1.87, 2.45, 2.48, 2.51, 2.59, 2.33, 3.08], [2.02, 2.99, 2.82, 3.31, 3.11, 3.17, 3.92]], [[1.53, 2.16, 1.9, 1.99, 2.19, 2.16, 2.36], [1.93, 2.25, 2.91, 2.74, 2.56, 2.71, 3.08]], [[2.19, 3.11, 3.69, 3.02, 2.65, 2.51, 3.05], [2.82, 4.32, 4.64, 3.77, 4.32, 3.83, 3.63]], [[2.33, 3.14, 3.63, 2.94, 2.88, 2.99, 3.2], [2.74, 4.46, 4.46, 4.2, 4.15, 3.92, 3.92]]]]), torch.tensor([[[[1.1, 0.0854, -0.38, 0.427, -0.566, 0.846, 0.132], [0.0543, -0.155, -0.652, 0.636, 0.473, -0.481, -0.652]], [[-0.404, -0.318, 0.264, -0.295, 0.559, 0.178, -0.109], [-0.116, 1.25, -1.26, 0.248, 0.264, 0.147, -0.124]], [[1.29, 0.528, 0.427, 0.109, 1.66, 1.06, -1.1], [-0.59, 0.21, 1.38, -0.714, 0.45, -1.02, 0.0698]], [[0.559, 0.613, 0.543, 1.09, -0.101, -0.21, -0.66], [0.124, -1.58, 0.225, -1.02, -0.9, -1.27, -0.466]]]]),)]
model = Model().eval()
model.conv2d_t6.weight.data = torch.tensor([0.123046875])[torch.arange(288) % 1].reshape((4, 8, 3, 3))
model.requires_grad_(False)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, inputs)
