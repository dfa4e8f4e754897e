"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import io
import torch
import torch.ao.quantization as tq
import torch.nn.functional as F
from torch import nn
from torch.ao.quantization import quantize_fx
from torch.utils._pytree import tree_leaves
torch.set_grad_enabled(False)


class BlockT1(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv_transpose2d_t1_weight = nn.Parameter(torch.ones((2, 2, 2, 2)))

    def forward(self, t0):
        t1 = F.conv_transpose2d(t0, self.conv_transpose2d_t1_weight, None, (1, 1), (0, 0), (0, 0), 1, (1, 1))
        return t1


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block_t1 = BlockT1()

    def forward(self, t0):
        t1 = self.block_t1(t0)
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


t0 = torch.tensor([[[[[1.83, 0.825]], [[3.09, 2.83]]], [[[3.19, 1.55]], [[3.15, 0.825]]]]])
inputs = [(x0.clone(),) for x0 in t0]
t0 = torch.tensor([[[[[1.83, 0.825]], [[3.08, 2.83]]], [[[3.19, 1.55]], [[3.14, 0.827]]]], [[[[1.32, 2.88]], [[1.86, 0.00828]]], [[[3.49, 3.21]], [[2.73, 2.12]]]], [[[[1.31, 2.3]], [[0.169, 2.77]]], [[[0.717, 1.96]], [[3.04, 0.0629]]]], [[[[2.1, 2.3]], [[3.16, 3.11]]], [[[0.771, 1.11]], [[1.14, 1.87]]]], [[[[0.249, 3.31]], [[0.892, 0.924]]], [[[3.08, 0.999]], [[1.21, 3.47]]]], [[[[2.64, 1.84]], [[3.57, 2.32]]], [[[1.95, 0.104]], [[2.87, 0.248]]]]])
calibration = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.block_t1.conv_transpose2d_t1_weight.data = torch.tensor([[[[-0.2071076, 0.027251], [-0.3488128, -0.327012]], [[0.0, 0.0], [0.0, 0.0]]], [[[0.0, 0.0], [0.0, 0.0]], [[0.5232192, 0.408765], [0.163506, 0.3651634]]]])
model = quantize(model, calibration)
before = arrays(model(*inputs[0]))

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
file = io.BytesIO()
torch.save(model.state_dict(), file)
model = quantize(Model().eval(), [])
model.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=False))
after = arrays(model(*inputs[0]))
print('before', before, 'after', after, sep='\n')
np.testing.assert_equal(after, before)
