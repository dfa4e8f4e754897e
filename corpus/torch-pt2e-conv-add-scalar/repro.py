"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
from torch import nn
import torchao.quantization.pt2e as pt2e
from torchao.quantization.pt2e import quantize_pt2e
from torchao.quantization.pt2e.quantizer import QuantizationConfig, QuantizationSpec
from torchao.quantization.pt2e.quantizer.x86_inductor_quantizer import X86InductorQuantizer
from torch.utils._pytree import tree_leaves
torch.set_grad_enabled(False)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv2d_t1 = nn.Conv2d(1, 1, (1, 1), bias=False)

    def forward(self, t0):
        t1 = self.conv2d_t1(t0)
        t2 = torch.add(t1, 39.4)
        return t2


def quantize(model, calibration):
    activation = QuantizationSpec(torch.uint8, pt2e.MinMaxObserver, 0, 255, torch.per_tensor_affine)
    weight = QuantizationSpec(torch.int8, pt2e.MinMaxObserver, -64, 63, torch.per_tensor_symmetric)
    config = QuantizationConfig(activation, activation, weight, None)
    quantizer = X86InductorQuantizer().set_global(config)
    model = quantize_pt2e.prepare_pt2e(torch.export.export(model, inputs[0]).module(), quantizer)
    for args in calibration:
        model(*args)
    return quantize_pt2e.convert_pt2e(model)


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[[[-8.08]]]]])
inputs = [(x0.clone(),) for x0 in t0]
t0 = torch.tensor([[[[[-8.07]]]], [[[[-4.99]]]], [[[[-8.59]]]], [[[[-7.37]]]], [[[[6.7]]]], [[[[7.9]]]]])
calibration = [(x0.clone(),) for x0 in t0]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.conv2d_t1.weight.data = torch.tensor([[[[0.24035592]]]])
model = quantize(model, calibration)
got = [arrays(model(*args)) for args in inputs][0]
