"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import io
import torch
import torch.ao.quantization as tq
from torch import nn
from torch.ao.quantization import quantize_fx
from torch.utils._pytree import tree_leaves
torch.set_grad_enabled(False)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv_transpose2d_t1 = nn.ConvTranspose2d(2, 2, (2, 2), bias=False)

    def forward(self, t0):
        t1 = self.conv_transpose2d_t1(t0)
        return t1


def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    mapping = tq.get_default_qconfig_mapping('x86').set_global(qconfig)
    model = quantize_fx.prepare_fx(model, mapping, inputs[0]).eval()
    for args in calibration:
        model(*args)
    return quantize_fx.convert_to_reference_fx(model)


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[[[1.1, 3.46]], [[2.94, 6.55]]], [[[4.2, -2.06]], [[5.67, -0.883]]]]])
inputs = [(x0.clone(),) for x0 in t0]
t0 = torch.tensor([[[[[1.14, 3.45]], [[2.92, 6.52]]], [[[4.21, -2.09]], [[5.69, -0.861]]]], [[[[3.2, 0.369]], [[14.6, 4.07]]], [[[-0.92, 7.34]], [[3.82, 6.88]]]], [[[[6.73, -1.26]], [[12.7, 12.4]]], [[[11.1, -2.41]], [[1.83, 11.8]]]], [[[[-1.23, 1.12]], [[4.2, -1.09]]], [[[13.3, 12.8]], [[1.24, 10.2]]]], [[[[13.5, 12.4]], [[-3.2, 9.13]]], [[[-2.34, 5.16]], [[11.7, 7.65]]]], [[[[10.5, 5.74]], [[13.4, 0.816]]], [[[4.93, -1.99]], [[-0.774, 12.2]]]]])
calibration = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.conv_transpose2d_t1.weight.data = torch.tensor([[[[0.43891424, -0.2926095], [-0.10533942, 0.20482665]], [[0.0, 0.0], [0.0, 0.0]]], [[[0.0, 0.0], [0.0, 0.0]], [[-0.36868796, -0.08193066], [0.21067885, 0.16386132]]]])
model = quantize(model, calibration)
before = arrays(model(*inputs[0]))

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
file = io.BytesIO()
torch.jit.save(torch.jit.script(model), file)
model = torch.jit.load(io.BytesIO(file.getvalue()))
after = arrays(model(*inputs[0]))
print('before', before, 'after', after, sep='\n')
np.testing.assert_equal(after, before)
