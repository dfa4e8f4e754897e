"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._pytree import tree_leaves
import onnxruntime, tempfile
torch.set_grad_enabled(False)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv2d_t1_weight = nn.Parameter(torch.ones((2, 1, 2, 1)))

    def forward(self, t0):
        t0 = torch.quantize_per_tensor(t0, 0.0322629, 0, torch.quint8)
        t1 = F.conv2d(t0.dequantize(), self.conv2d_t1_weight, None, groups=2)
        t1 = torch.quantize_per_tensor(t1, 0.032915, 0, torch.quint8)
        return t1.dequantize()


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[[1.4195676, 1.0646757, 0.8710983, 3.581182], [0.0967887, 4.2587028, 0.0967887, 3.6457076]], [[4.6781206, 4.5813317, 5.904111, 1.0324128], [6.033162, 2.6132948, 3.1295013, 0.3548919]]]])
inputs = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.conv2d_t1_weight.data = torch.tensor([[[[-0.035], [-0.135]]], [[[0.045], [-0.06]]]])

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
path = tempfile.mkdtemp() + '/model.onnx'
torch.onnx.export(model, inputs[0], path, input_names=['input0'], dynamo=False)
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
session = onnxruntime.InferenceSession(path, options, ['CPUExecutionProvider'])
def run(*xs):
    feed = {x.name: xs[int(x.name[5:])] for x in session.get_inputs()}
    return tree_leaves(session.run(None, feed))
got = [run(*arrays(args)) for args in inputs][0]
# All that rounding allows. NaN allows anything.
low = np.array([[[-2.00112462e-06, -2.00112462e-06, -2.00112462e-06, -2.00112462e-06]], [[-2.00112462e-06, 0.03291299888, 0.06582799888, 0.03291299888]]])
high = np.array([[[2.00112462e-06, 2.00112462e-06, 2.00112462e-06, 2.00112462e-06]], [[2.00112462e-06, 0.03291700112, 0.06583200112, 0.03291700112]]])
got = got[0]
print('got', got, 'allowed from', low, 'to', high, sep='\n')
assert got.shape == low.shape
assert ((low <= got) & (got <= high) | np.isnan(low)).all()
