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
import onnxruntime, tempfile
torch.set_grad_enabled(False)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t5_weight = nn.Parameter(torch.ones((1, 1)))

    def forward(self, t4):
        t5 = F.linear(t4, self.linear_t5_weight, None)
        return t5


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


t4 = torch.tensor([[[-1.78], [-0.92]]])
inputs = [(x4.clone(),) for x4 in t4]
t4 = torch.tensor([[[-1.78], [-0.918]], [[-0.564], [-0.61]], [[0.0739], [-0.155]], [[-0.718], [-0.502]], [[-1.84], [-1.29]], [[-0.742], [-0.737]]])
calibration = [(x4.clone(),) for x4 in t4]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.linear_t5_weight.data = torch.tensor([[0.4718358]])
model = quantize(model, calibration)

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
