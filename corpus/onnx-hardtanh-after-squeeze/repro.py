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
    def forward(self, t0):
        t0 = torch.quantize_per_tensor(t0, 0.04, 0, torch.quint8)
        t2 = torch.squeeze(t0)
        t3 = F.hardtanh(t2)
        return t3.dequantize()


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[2.2, 3.76], [4.36, 4.72]]])
inputs = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'x86'
model = Model().eval()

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
