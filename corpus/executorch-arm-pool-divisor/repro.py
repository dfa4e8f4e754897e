"""executorch-arm-quantizer: The quantizer scales an average pool with divisor_override wrongly where ceil_mode cuts a window short.
Seen on torch 2.15.0, executorch 1.6.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import torch
import torch.nn.functional as F
from torch import nn
from torchao.quantization.pt2e import quantize_pt2e
from torch.utils._pytree import tree_leaves
arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy() for x in tree_leaves(tree)]
from typing import Any
_PROFILE = 'TOSA-1.0+INT+int16'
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
    from executorch.backends.arm import quantizer as arm
    from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
    make = arm.get_symmetric_quantization_config
    make = arm.get_symmetric_a16w8_quantization_config if kind == "int16" else make
    config = with_few_bins(make(is_per_channel=kind != "per_tensor"))
    return arm.TOSAQuantizer(TosaCompileSpec(_PROFILE)).set_global(config)
make_quantizer = lambda: own_quantizer('per_channel')
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t1 = nn.Linear(2, 1, False)
    def forward(self, t0, t2):
        t1 = self.linear_t1(t0)
        t3 = F.avg_pool2d(t2, kernel_size=2, ceil_mode=True, divisor_override=1)
        return t1, t3
def quantize(model, calibration):
    quantizer = make_quantizer()
    model = quantize_pt2e.prepare_pt2e(torch.export.export(model, inputs[0]).module(check_guards=False), quantizer)
    for args in calibration:
        model(*args)
    return quantize_pt2e.convert_pt2e(model)
inputs = [(torch.tensor([[[[2.86, 1.63]]]]), torch.tensor([[[[3.47, 3.89]]]]),)]
model = Model().eval()
model.linear_t1.weight.data = torch.tensor([[0.10005471, 0.10005471]])
model.requires_grad_(False)
in_float = torch.tensor(arrays(model(*inputs[0]))[1])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, inputs)
got = torch.tensor(arrays(model(*inputs[0]))[1])
right = in_float
torch.testing.assert_close(got, right, rtol=0, atol=0.369)
