"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
import torch.ao.quantization as tq
import torch.nn.functional as F
from torch import nn
from torch.utils._pytree import tree_leaves
import onnxruntime, tempfile
torch.set_grad_enabled(False)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer_norm_t3_weight = nn.Parameter(torch.ones((2,)))
        self.layer_norm_t3_bias = nn.Parameter(torch.ones((2,)))

    def forward(self, t2):
        t3 = F.layer_norm(t2, (2,), self.layer_norm_t3_weight, self.layer_norm_t3_bias, 1e-05)
        return t3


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


t2 = torch.tensor([[[8.0, 10.1], [7.0, 10.6]]])
inputs = [(x2.clone(),) for x2 in t2]
t2 = torch.tensor([[[7.95, 10.1], [6.94, 10.7]], [[9.57, 8.62], [7.82, 11.2]], [[10.6, 13.5], [6.04, 7.96]], [[8.11, 8.63], [10.1, 20.6]], [[10.8, 14.5], [7.46, 8.64]], [[11.4, 19.5], [8.62, 15.6]]])
calibration = [(x2.clone(),) for x2 in t2]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.layer_norm_t3_weight.data = torch.tensor([0.832, 0.896])
model.layer_norm_t3_bias.data = torch.tensor([-0.457, 0.478])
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
