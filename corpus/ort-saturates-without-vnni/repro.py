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
        self.linear_t1 = nnq.Linear(3, 9, False)

    def forward(self, t0):
        t0 = torch.quantize_per_tensor(t0, 0.0142053, 127, torch.quint8)
        t1 = self.linear_t1(t0)
        return t1.dequantize()


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[-1.6407121, -1.1293213, 0.9162418], [-0.22018215, 1.7685598, -1.3424009]]])
inputs = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.linear_t1.set_weight_bias(torch.quantize_per_tensor(torch.tensor([[0.5046357, 0.45037377, 0.03255714], [0.20619522, 0.0542619, 0.15193333], [0.31471902, 0.46122614, 0.1627857], [0.1085238, 0.20619522, 0.23875237], [0.68912613, 0.5371928, 0.11937618], [0.55889755, 0.5371928, 0.656569], [0.30386665, 0.67827374, 0.3744071], [0.29301426, 0.5046357, 0.31471902], [0.656569, 0.13022856, 0.4829309]]), 0.00542619, 0, torch.qint8), None)
model.linear_t1.scale = 0.0203516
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
low = np.array([[-1.237310886e-06, -1.237310886e-06, -1.237310886e-06, -1.237310886e-06, -1.237310886e-06, -1.237310886e-06, -1.237310886e-06, -1.237310886e-06, -1.237310886e-06], [0.6308983627, -1.237310886e-06, 0.5291403627, 0.02035036269, 0.6308983627, -1.237310886e-06, 0.6105467627, 0.4070307627, -1.237310886e-06]])
high = np.array([[1.237310886e-06, 1.237310886e-06, 1.237310886e-06, 1.237310886e-06, 1.237310886e-06, 1.237310886e-06, 1.237310886e-06, 1.237310886e-06, 1.237310886e-06], [0.6512524373, 1.237310886e-06, 0.5291428373, 0.02035283731, 0.6512524373, 1.237310886e-06, 0.6309008373, 0.4070332373, 1.237310886e-06]])
got = got[0]
print('got', got, 'allowed from', low, 'to', high, sep='\n')
assert got.shape == low.shape
assert ((low <= got) & (got <= high) | np.isnan(low)).all()
