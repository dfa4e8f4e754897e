"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import io
import torch
import torch.ao.quantization as tq
from torch import nn
from torch.utils._pytree import tree_leaves
torch.set_grad_enabled(False)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.quant0 = tq.QuantStub()
        self.batch_norm_t2 = nn.BatchNorm2d(1, affine=True)
        self.dequant2 = tq.DeQuantStub()

    def forward(self, t0):
        t0 = self.quant0(t0)
        t2 = self.batch_norm_t2(t0)
        return self.dequant2(t2)


def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    model.qconfig = qconfig
    model = tq.prepare(model)
    for args in calibration:
        model(*args)
    return tq.convert(model)


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[[[0.581]]]]])
inputs = [(x0.clone(),) for x0 in t0]
t0 = torch.tensor([[[[[0.586]]]], [[[[1.75]]]], [[[[0.411]]]], [[[[0.852]]]], [[[[2.45]]]], [[[[-0.755]]]]])
calibration = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.batch_norm_t2.running_mean.data = torch.tensor([1.14])
model.batch_norm_t2.running_var.data = torch.tensor([1.19])
model.batch_norm_t2.weight.data = torch.tensor([-0.715])
model.batch_norm_t2.bias.data = torch.tensor([0.514])
model = quantize(model, calibration)
before = arrays(model(*inputs[0]))

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
file = io.BytesIO()
torch.jit.save(torch.jit.script(model), file)
model = torch.jit.load(io.BytesIO(file.getvalue()))
after = arrays(model(*inputs[0]))
print('before', before, 'after', after, sep='\n')
np.testing.assert_equal(after, before)
