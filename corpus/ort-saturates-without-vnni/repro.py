"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
import torch.ao.nn.quantized as nnq
from torch import nn
from torch.utils._pytree import tree_leaves
import onnxruntime, tempfile
torch.set_grad_enabled(False)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t1 = nnq.Linear(2, 2, False)

    def forward(self, t0):
        t0 = torch.quantize_per_tensor(t0, 0.01, 127, torch.quint8)
        t1 = self.linear_t1(t0)
        return t1.dequantize()


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[0.99, 1.14], [-0.24, 1.39]]])
inputs = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'qnnpack'
model = Model().eval()
model.linear_t1.set_weight_bias(torch.quantize_per_tensor(torch.tensor([[0.465, 0.415], [0.19, 0.05]]), 0.005, 0, torch.qint8), None)
model.linear_t1.scale = 0.02
model.linear_t1.zero_point = 0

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
low = np.array([[0.9399987841, 0.2399987841], [0.4199987841, 0.01999878407]])
high = np.array([[0.9400012159, 0.2400012159], [0.4200012159, 0.02000121593]])
got = got[0]
print('got', got, 'allowed from', low, 'to', high, sep='\n')
assert got.shape == low.shape
assert ((low <= got) & (got <= high) | np.isnan(low)).all()
