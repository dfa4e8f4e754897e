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
        self.conv_transpose3d_t1 = nnq.ConvTranspose3d(4, 1, (2, 1, 1), bias=False)

    def forward(self, t0):
        t0 = torch.quantize_per_tensor(t0, 0.04, 0, torch.quint8)
        t1 = self.conv_transpose3d_t1(t0)
        return t1.dequantize()


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[[[[0.4]]], [[[2.24]]], [[[4.2]]], [[[4.08]]]]]])
inputs = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.conv_transpose3d_t1.set_weight_bias(torch.quantize_per_tensor(torch.tensor([[[[[-0.576]], [[0.567]]]], [[[[0.0]], [[0.0]]]], [[[[0.0]], [[0.0]]]], [[[[0.0]], [[0.0]]]]]), 0.009, 0, torch.qint8), None)
model.conv_transpose3d_t1.scale = 0.01
model.conv_transpose3d_t1.zero_point = 0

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
