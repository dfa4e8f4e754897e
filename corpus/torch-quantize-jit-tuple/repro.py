"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import io
import torch
import torch.ao.quantization as tq
import torch.nn.functional as F
from torch import nn
from torch.utils._pytree import tree_leaves
torch.set_grad_enabled(False)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t1_weight = nn.Parameter(torch.ones((1, 2)))

    def forward(self, t0):
        t1 = F.linear(t0, self.linear_t1_weight, bias=None)
        return t0, t1


def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    def calibrate(model, calibration):
        for args in calibration:
            model(*args)
    model = torch.jit.script(model)
    return tq.quantize_jit(model, {'': qconfig}, calibrate, [calibration])


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[0.27, -0.46]]])
inputs = [(x0.clone(),) for x0 in t0]
t0 = torch.tensor([[[0.27, -0.46]], [[-0.92, -0.97]], [[0.63, 0.83]], [[0.21, 0.46]], [[0.09, 0.87]], [[0.63, -0.99]], [[0.71, -0.93]], [[0.46, -0.65]], [[0.73, 0.08]], [[-0.4, -0.15]], [[-0.94, -0.75]], [[0.34, 0.29]], [[0.23, -0.23]], [[0.99, 0.96]], [[0.37, 0.3]], [[0.38, -0.22]], [[-0.73, 0.44]], [[0.05, -0.38]], [[-0.03, 0.78]], [[0.87, -0.28]], [[0.14, -0.36]], [[0.19, -0.32]], [[-0.22, 0.78]], [[-0.55, 0.25]], [[-0.83, 0.67]], [[0.57, -0.52]], [[0.75, -0.88]], [[-0.33, -0.7]], [[-0.1, 0.59]], [[-0.54, -0.9]], [[-0.19, -0.6]], [[-0.82, 0.16]]])
calibration = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.linear_t1_weight.data = torch.tensor([[0.5, 0.25]])
model = quantize(model, calibration)
before = arrays(model(*inputs[0]))

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
file = io.BytesIO()
torch.jit.save(torch.jit.script(model), file)
model = torch.jit.load(io.BytesIO(file.getvalue()))
after = arrays(model(*inputs[0]))
print('before', before, 'after', after, sep='\n')
np.testing.assert_equal(after, before)
