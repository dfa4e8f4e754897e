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
import onnxruntime, tempfile
torch.set_grad_enabled(False)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.quant0 = tq.QuantStub()
        self.dequant1 = tq.DeQuantStub()

    def forward(self, t1):
        t1 = self.quant0(t1)
        t2 = F.avg_pool2d(t1, kernel_size=(1, 1))
        return self.dequant1(t2)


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


t1 = torch.tensor([[[[[0.0234]]]]])
inputs = [(x1.clone(),) for x1 in t1]
t1 = torch.tensor([[[[[0.0229]]]], [[[[-0.245]]]], [[[[0.0806]]]], [[[[0.0985]]]], [[[[0.253]]]], [[[[0.0358]]]]])
calibration = [(x1.clone(),) for x1 in t1]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model = quantize(model, calibration)
file = io.BytesIO()
torch.jit.save(torch.jit.script(model), file)
model = torch.jit.load(io.BytesIO(file.getvalue()))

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
