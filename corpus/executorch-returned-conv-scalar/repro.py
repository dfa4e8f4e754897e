"""executorch-lowering: Lowering to XNNPACK raises if a quantized convolution is both returned and divided by a scalar.
Seen on torch 2.13.0+cpu, executorch 1.4.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from torchao.quantization.pt2e import quantize_pt2e
def with_few_bins(config):
    from dataclasses import replace
    from torchao.quantization.pt2e import HistogramObserver
    if config.input_activation.is_dynamic:
        return config
    observer = HistogramObserver.with_args(eps=2 ** (-12), bins=64)
    spec = replace(config.input_activation, observer_or_fake_quant_ctr=observer)
    return replace(config, input_activation=spec, output_activation=spec)
config = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=False, is_dynamic=False)
its_quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(with_few_bins(config))
make_quantizer = lambda: its_quantizer
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv2d_t1 = nn.Conv2d(2, 2, (2, 1), bias=False)
    def forward(self, t0):
        t1 = self.conv2d_t1(t0)
        return (t1, torch.div(t1, 1.61))
example = (torch.tensor([[[[0.078, 0.69], [-0.0164, 0.23]], [[0.83, 0.505], [0.107, 0.826]]]]),)
model = Model().eval().requires_grad_(False)
model.conv2d_t1.weight.data = torch.tensor([[[[-0.01874976], [0.00624992]], [[0.0], [0.0]]], [[[0.0], [0.0]], [[0.07499904], [-0.19374752]]]])
model = quantize_pt2e.prepare_pt2e(torch.export.export(model, example).module(), make_quantizer())
model(*example)
model = quantize_pt2e.convert_pt2e(model)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
__import__('executorch.kernels.quantized')
edge = to_edge_transform_and_lower(torch.export.export(model, example), partitioner=[XnnpackPartitioner(per_op_mode=False)])
