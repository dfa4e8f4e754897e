"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
import torch.ao.quantization as tq
import torch.nn.functional as F
from torch import nn
from torch.ao.quantization import quantize_fx
from torch.utils._pytree import tree_leaves
torch.set_grad_enabled(False)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv_transpose2d_t1_weight = nn.Parameter(torch.ones((2, 2, 2, 2)))

    def forward(self, t0):
        t1 = F.conv_transpose2d(t0, self.conv_transpose2d_t1_weight, None)
        return t1


def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    mapping = tq.get_default_qconfig_mapping('x86').set_global(qconfig)
    model = quantize_fx.prepare_fx(model, mapping, inputs[0]).eval()
    for args in calibration:
        model(*args)
    return quantize_fx.convert_fx(model)


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[[[-0.223, 0.312], [-0.98, -0.936]], [[-0.802, 3.21], [-1.78, -0.98]]]]])
inputs = [(x0.clone(),) for x0 in t0]
t0 = torch.tensor([[[[[-0.209, 0.309], [-0.97, -0.927]], [[-0.805, 3.2], [-1.77, -0.987]]]], [[[[-1.91, 5.47], [0.55, -0.189]], [[3.5, 1.57], [0.704, 0.929]]]], [[[[-0.847, -2.59], [-2.01, 2.73]], [[-2.45, -0.555], [-1.36, -0.386]]]], [[[[1.27, -3.48], [-2.39, 0.281]], [[1.77, -0.308], [-0.9, 1.56]]]], [[[[0.746, -1.37], [-1.41, -0.918]], [[1.7, 2.09], [0.962, -1.22]]]], [[[[3.28, 3.05], [-0.297, -3.31]], [[-1.41, -2.05], [2.29, -1.82]]]]])
calibration = [(x0.clone(),) for x0 in t0]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.conv_transpose2d_t1_weight.data = torch.tensor([[[[-0.08035073, 0.05299729], [0.0683836, 0.0170959]], [[-0.048829965, -0.03287562], [0.038193736, -0.05028036]]], [[[0.1521535, -0.07522196], [-0.19147408, 0.17266859]], [[0.01353702, 0.00483465], [0.029491365, -0.045929175]]]])
model = quantize(model, calibration)
got = [arrays(model(*args)) for args in inputs][0]
